"""What the agent loop needs from whatever keeps its progress."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from squad.core.messages import Message
from squad.core.reports import FinishReason, Usage
from squad.core.tool import ToolResult
from squad_workers.agent.answers import Verdict
from squad_workers.agent.history import Compaction
from squad_workers.agent.sizes import Measure
from squad_workers.agent.transcript import Call


class Ending(NamedTuple):
    """Why a turn is cut short."""

    reason: FinishReason
    error: str


class TurnFailedError(Exception):
    def __init__(self, reason: FinishReason, error: str) -> None:
        super().__init__(error)
        self.ending = Ending(reason, error)


class Journal(Protocol):
    """Any method may raise a BaseException to take the turn away from the loop."""

    @property
    def messages(self) -> Sequence[Message]:
        """The transcript. Messages and steers join it whenever no tool call is open."""

    @property
    def steps(self) -> int:
        """Model calls so far in this turn."""

    @property
    def measure(self) -> Measure | None: ...

    @property
    def compaction(self) -> Compaction: ...

    @property
    def call_was_begun(self) -> bool:
        """Whether an earlier stretch began the first open call, and left no result."""

    @property
    def is_over(self) -> bool: ...

    def check(self) -> None:
        """Called wherever another worker could take over at no cost."""

    async def record_step(
        self, messages: Sequence[Message], usage: Usage, *, answer: Verdict | None = None, ending: Ending | None = None
    ) -> None:
        """Append a model's reply, or a nudge in place of an empty one. An `answer` may end the turn."""

    async def keep_answer(self, answer: Verdict) -> None:
        """Take the transcript's last message as this turn's answer."""

    async def record_compaction(self, compaction: Compaction, usage: Usage | None) -> None:
        """It also discards the measure, which was of another request."""

    async def begin_call(self) -> None: ...

    async def record_result(self, call: Call, result: ToolResult, *, ran: bool = True) -> None: ...
