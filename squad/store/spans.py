"""The spans of turns, which lua/shared/spans.lua opens and closes, and which wait here until they are exported."""

from collections.abc import Sequence
from typing import TypedDict

from squad.core.reports import Record
from squad.store.connection import Connection


class Tracer(TypedDict):
    """What a worker that exports traces says of itself when it claims a turn."""

    content: bool


class Recovery(Record):
    at: int
    worker: str


class TurnSpan(Record):
    """Ids are in hex, and times in milliseconds."""

    trace: str
    id: str
    parent: str | None = None
    traceparent: str | None = None
    """The span that the tree was started under."""
    sender: str | None = None
    """The `traceparent` that the message which began this turn was sent under."""
    recoveries: tuple[Recovery, ...] = ()


class EndedTurn(Record):
    span: TurnSpan
    session: str
    conversation: str
    label: str
    preset: str
    model: str
    number: int
    began: int
    finished: int
    finish_reason: str
    error: str | None = None
    """Only if content was asked for."""
    forked_from: str | None = None
    input_tokens: int
    output_tokens: int


class Spans:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def take(self, queues: Sequence[str], loan_seconds: float) -> dict[bytes, EndedTurn]:
        """By the keys that `forget` takes."""
        _, taken = await self._run("take_spans", queues=queues, loan_ms=round(loan_seconds * 1000))
        return {stored: EndedTurn.model_validate_json(stored.decode(errors="replace")) for stored in taken}

    async def forget(self, queues: Sequence[str], taken: Sequence[bytes]) -> None:
        if taken:
            await self._run("forget_spans", *taken, queues=queues)
