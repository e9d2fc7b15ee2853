"""Asks the model for the next step, compacting the history first whenever it would not fit."""

from dataclasses import dataclass, field, replace
from typing import Any

from squad_workers.agent.compaction import LEAST_ROOM, compact
from squad_workers.agent.history import History
from squad_workers.agent.journal import Journal, TurnFailedError
from squad_workers.agent.model import Failure, Model, ModelError, Reply
from squad_workers.agent.toolbox import Toolbox

_AFTER_AN_OVERFLOW = 0.9


@dataclass
class Context:
    model: Model
    journal: Journal
    system_prompt: str
    toolbox: Toolbox
    window: int | None = None
    _memo: dict[str, Any] = field(default_factory=dict, init=False)
    _latest: History | None = field(default=None, init=False)

    async def ask(self) -> Reply:
        while True:
            history = self._history()
            request = history.request(self.journal.measure)
            try:
                # Our estimate alone never fails a turn: with nothing to remove, the provider decides.
                if not history.fits(request) and (compacted := await self._compact(history)):
                    request = compacted.request()
                return await self.model.complete(replace(request, memo=self._memo))
            except ModelError as error:
                if error.failure is not Failure.OVERFLOW:
                    raise
                await self._shrink(request.size.estimate, error)

    def _history(self) -> History:
        """One serves until the next compaction."""
        messages, compaction, latest = self.journal.messages, self.journal.compaction, self._latest
        if not (latest and latest.messages is messages and latest.compaction == compaction):
            latest = self._latest = History(self.system_prompt, self.toolbox.schemas, messages, compaction, self.window)
        return latest

    async def _compact(self, history: History) -> History | None:
        if history.room() < LEAST_ROOM or not (outcome := await compact(history, self.model)):
            return None
        await self.journal.record_compaction(*outcome)
        return self._history()

    async def _shrink(self, refused_tokens: int, error: ModelError) -> None:
        history = self._history()
        window = round(min(history.window or refused_tokens, refused_tokens) * _AFTER_AN_OVERFLOW)
        smaller = history.compaction._replace(window=window)
        if History(self.system_prompt, history.tools, history.messages, smaller, None).room() < LEAST_ROOM:
            problem = (
                "The prompt, tools and task leave no room in the model's window. Shorten them, or use another model."
            )
            raise TurnFailedError("error", f"{problem} {error}")
        await self.journal.record_compaction(smaller, None)
