"""The spans of turns, which lua/shared/spans.lua opens and closes, and which wait here until they are exported."""

from collections.abc import Sequence
from typing import TypedDict

from squad.core.reports import Record
from squad.store.connection import Connection


class Tracer(TypedDict):
    """What a worker that exports traces says of itself when it claims a turn."""

    content: bool


class SpanEvent(Record):
    name: str
    at: int
    attributes: dict[str, str]


class TurnSpan(Record):
    """Ids are in hex, and times in milliseconds."""

    trace: str
    id: str
    parent: str | None = None
    turn: int
    began: int
    traceparent: str | None = None
    """The span that the tree was started under."""
    link: str | None = None
    """The `traceparent` of what else led to this turn: the sender of its message, or a fork's original."""
    events: tuple[SpanEvent, ...] = ()


class EndedTurn(Record):
    """It has `input`, `output` and `error` only if content was asked for."""

    span: TurnSpan
    session: str
    conversation: str
    label: str
    preset: str
    model: str
    finished: int
    finish_reason: str
    forked_from: str | None = None
    input: str | None = None
    output: str | None = None
    error: str | None = None


class Loan(Record):
    turns: dict[str, EndedTurn]
    """By the names that `forget` takes."""
    more: bool


class Spans:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def take(self, queues: Sequence[str], loan_seconds: float) -> Loan:
        result, _ = await self._run("take_spans", queues=queues, loan_ms=round(loan_seconds * 1000))
        return Loan(turns=result["turns"] or {}, more=result["more"])

    async def forget(self, names: Sequence[str]) -> None:
        if names:
            await self._run("forget_spans", names=names)
