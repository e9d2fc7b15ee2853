"""The agent loop's journal, kept in the store under a lease."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Any

from squad.core.limits import shorten
from squad.core.messages import Message, files_seen, result_message
from squad.core.reports import Report, Usage
from squad.core.tool import ToolError, ToolResult, parse_arguments
from squad.store.sessions import PREVIEW_CHARACTERS
from squad.store.ticker import Draft
from squad.store.turns import Actor, Claim, Failure, Turns
from squad.tools.pages import excerpt
from squad_workers.agent.answers import Verdict
from squad_workers.agent.history import Compaction
from squad_workers.agent.journal import Ending
from squad_workers.agent.sizes import Measure
from squad_workers.agent.transcript import Call, calls_of, open_calls, text_of
from squad_workers.leases import Holding, Leases
from squad_workers.sandbox.workbench import Workbench
from squad_workers.workspace.isolated import IsolatedWorkspace
from squad_workers.workspace.watched import WatchedDirectory

_TELLING_ARGUMENTS = ("command", "pattern", "path", "url", "label", "preset", "name", "sessionId")


class HandOverError(BaseException):
    """This worker is shutting down, and another goes on from here."""


def notice(kind: str, text: str) -> dict[str, Any]:
    return {"type": "notice", "kind": kind, "text": text}


def to_failure(ending: Ending) -> Failure:
    return Failure(reason=ending.reason, error=ending.error)


class StoreJournal:
    def __init__(
        self,
        turns: Turns,
        leases: Leases,
        holding: Holding,
        claim: Claim,
        files: IsolatedWorkspace | None,
        bench: Workbench,
        watched: WatchedDirectory | None = None,
    ) -> None:
        self._directory = watched
        self._files, self._background = files, bench.background
        self._seen, self._stored_seen = bench.seen, files_seen(claim.messages)
        self._seen.update(self._stored_seen)
        self._turns, self._leases, self._holding = turns, leases, holding
        self.messages = claim.messages
        self.steps = claim.session.steps
        self.call_was_begun = claim.session.begun
        # A newer worker may have stored more about it.
        known = {name: value for name, value in claim.session.compaction.items() if name in Compaction._fields}
        self.compaction = Compaction(**known)
        self.is_gated = claim.is_gated
        self._always_streams, self._is_watched = claim.session.streams, claim.session.watched
        self._draft = Draft(holding.lease)
        self._has_check, self._unchecked = claim.session.spec.run.check is not None, 0
        self.ended: Report | None = None
        self.postscript: Callable[[Call], Awaitable[str]] | None = None
        """Gives what to add to a call's result."""
        self._measure = Measure(*claim.session.measure)

    @property
    def measure(self) -> Measure | None:
        return self._measure if self._measure.tokens else None

    @property
    def wants_text(self) -> bool:
        return self._always_streams or self._is_watched

    @property
    def is_over(self) -> bool:
        """Either the turn has left this worker, or the answer is the last word and the check comes next."""
        return self.ended is not None or self._unchecked == len(self.messages)

    @property
    def actor(self) -> Actor:
        return Actor(**self._holding.lease, position=len(self.messages))

    def check(self) -> None:
        if self._leases.is_draining:
            raise HandOverError

    async def record_step(
        self, messages: Sequence[Message], usage: Usage, *, answer: Verdict | None = None, ending: Ending | None = None
    ) -> None:
        reply = next((message for message in messages if message["role"] == "assistant"), {})
        text, calls = text_of(reply), calls_of(reply)
        if answer and self._files and self._files.problem:
            answer, ending = None, Ending("error", self._files.problem)
        if answer or ending:  # Whoever gets the result must find nothing still running.
            await self._background.stop_all()
            if self._directory:
                await self._directory.end()
        events = [_reply_event(text, usage)]
        draft, self._draft = self._draft, Draft(self._holding.lease)
        if last_words := draft.take():
            events.insert(0, last_words)
        elif text and not draft.taken:
            events[0]["unstreamed"] = len(self.messages)
        events += [{"type": "tool_call", "name": shorten(call.name, 80), "summary": _summary(call)} for call in calls]
        self.steps += 1
        if answer and self._has_check:
            self._unchecked = len(self.messages) + len(messages)
        self._measure = Measure(usage.input_tokens, len(self.messages))
        await self._record(
            messages,
            calls,
            events=events,
            usage=usage,
            text=text if text.strip() else None,
            answered=answer is not None,
            output=answer and answer.output,
            mismatch=answer and answer.problem,
            has_check=self._has_check,
            failure=ending and to_failure(ending),
        )

    async def keep_answer(self, answer: Verdict) -> None:
        if self._has_check:
            self._unchecked = len(self.messages)
        await self._record(
            [],
            [],
            text=text_of(self.messages[-1]),
            answered=True,
            output=answer.output,
            mismatch=answer.problem,
            has_check=self._has_check,
        )

    async def record_compaction(self, compaction: Compaction, usage: Usage | None) -> None:
        events = [
            notice("overflow", f"The model refused the history as too long. Aiming at {compaction.window} tokens.")
        ]
        if usage:
            events = [_reply_event("", usage), notice("compacted", "Its earlier steps were replaced by a summary.")]
        await self._record([], [], events=events, usage=usage, compaction=json.dumps(compaction._asdict()))
        self.compaction, self._measure = compaction, Measure(0, 0)

    async def record_note(self, text: str) -> None:
        await self._record([{"role": "user", "content": text}], [], events=[])

    async def begin_call(self) -> None:
        if self._files:
            self._files.is_saved = False
        if self._directory:
            await self._directory.begin(len(self.messages), open_calls(self.messages)[0])
        await self._turns.begin_call(self._holding.lease)
        await self._holding.renewed()

    async def record_result(self, call: Call, result: ToolResult, *, ran: bool = True) -> None:
        if self._directory:
            await self._directory.after_call(len(self.messages), was_interrupted=self.call_was_begun)
        unsaved = self._files if self._files and not self._files.is_saved else None
        checkpoint = await unsaved.changes() if unsaved else None
        if unsaved and unsaved.problem:
            result = ToolResult.failure(f"{unsaved.problem}\n\nThe call's own result:\n{excerpt(result.text, 4000)}")
        elif unsaved:
            result = result.with_text(result.text + unsaved.note)
        if news := self._background.news():
            result = result.with_text(result.text + news)
        preview = shorten(result.text, PREVIEW_CHARACTERS)
        if self.postscript and (postscript := await self.postscript(call)):
            result = result.with_text(result.text + postscript)
        event = {"type": "tool_result", "name": shorten(call.name, 80), "ok": result.ok, "text": preview}
        seen = dict(self._seen.copy().items() - self._stored_seen.items())  # A copy, as other reads may be running.
        self._stored_seen |= seen
        if result.files:
            await self._turns.attach(self._holding.lease, [file.blob for file in result.files])
        message, still_open = result_message(call.id, result, seen), open_calls(self.messages)[1:]
        await self._record([message], still_open, events=[event], tool_returned=ran, files=checkpoint)
        if unsaved:
            unsaved.saved(checkpoint)
        self.call_was_begun = False

    @asynccontextmanager
    async def showing_text(self) -> AsyncIterator[Callable[[str], None]]:
        """A reply's last words are stored with its step, so a quick reply costs no write of its own."""
        draft = self._draft = Draft(self._holding.lease)
        self._turns.ticker.add(draft)
        try:
            try:
                yield draft.pieces.append
            finally:
                await self._turns.ticker.remove(draft)
        except Exception:
            if last_words := draft.take():
                await self._turns.notice(self._holding.lease, [last_words])
            raise

    async def announce(self, kind: str, text: str) -> None:
        await self._turns.notice(self._holding.lease, [notice(kind, text)])

    async def _record(self, messages: Sequence[Message], still_open: Sequence[Call], **details: Any) -> None:
        calls = [{"id": call.id, "name": shorten(call.name, 80)} for call in still_open]
        position = len(self.messages)
        news, self.ended, self.is_gated, self._is_watched = await self._turns.record(
            self._holding.lease, position, messages, open_calls=calls, **details
        )
        self.messages += [*messages, *news]


def _reply_event(text: str, usage: Usage) -> dict[str, Any]:
    return {"type": "reply", "text": shorten(text, PREVIEW_CHARACTERS), "usage": usage.model_dump()}


def _summary(call: Call) -> str:
    try:
        arguments = parse_arguments(call.arguments)
    except ToolError:
        return ""
    return shorten(next((str(arguments[name]) for name in _TELLING_ARGUMENTS if arguments.get(name)), ""), 120)
