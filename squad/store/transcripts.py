"""Reads a transcript a page at a time, so that Redis is never busy for long, and a follower gets only what is new."""

from collections.abc import Awaitable, Callable
from typing import Any

from squad.core.json_bytes import encode
from squad.core.messages import Message, as_shown, attachments_of, succeeded
from squad.core.reports import Record
from squad.store.connection import Connection, Outcome
from squad.store.packing import unpack

_REMEMBERED = 1000
_PAGE_BYTES = 2 * 1024 * 1024


async def read_messages(
    run: Callable[..., Awaitable[Outcome]], session: str, first: int, length: int, page: list[bytes]
) -> list[Message]:
    """The messages from `first` up to `length`, given the page of them that came with a script's reply."""
    messages = list(map(unpack, page))
    while first + len(messages) < length:
        _, page = await run("transcript", session=session, first=first + len(messages), last=length)
        messages += map(unpack, page)
    return messages


class TranscriptFile(Record):
    name: str
    media_type: str
    digest: str
    size: int
    """In bytes."""


class TranscriptEntry(Record):
    position: int
    """Counted from 0."""
    step: int
    """How many of the model's replies there are up to here, this message included. A fork takes it."""
    message: dict[str, Any]
    """In OpenAI's format."""
    ok: bool | None
    """For a tool's result, whether the call succeeded."""
    files: list[TranscriptFile]


class TranscriptPage(Record):
    entries: list[TranscriptEntry]
    total: int
    """How many messages the whole transcript has."""


class Transcripts:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run
        self._counted: dict[str, tuple[int, int]] = {}
        """For sessions read lately, a position and the replies before it. Transcripts only grow, so it stays true."""

    async def page(self, session: str, offset: int, count: int) -> TranscriptPage:
        result, stored = await self._run("transcript_page", session=session, offset=offset, count=count)
        if not stored:
            return TranscriptPage(entries=[], total=result["total"])
        owner, first = result["owner"], result["first"]
        step, entries, size = await self._replies_before(owner, first), [], 0
        for position, message in enumerate(map(unpack, stored), first):
            step += message["role"] == "assistant"
            ok = succeeded(message) if message["role"] == "tool" else None
            files = [*map(TranscriptFile.model_validate, attachments_of(message))]
            entries.append(TranscriptEntry(position=position, step=step, message=as_shown(message), ok=ok, files=files))
            if (size := size + len(encode(message))) > _PAGE_BYTES:
                break
        self._counted[owner] = first + len(entries), step
        if len(self._counted) > _REMEMBERED:
            del self._counted[next(iter(self._counted))]
        return TranscriptPage(entries=entries, total=result["total"])

    async def _replies_before(self, session: str, position: int) -> int:
        known, replies = self._counted.get(session, (0, 0))
        if known <= position:
            return replies + await self._replies_between(session, known, position)
        if known - position < position:
            return replies - await self._replies_between(session, position, known)
        return await self._replies_between(session, 0, position)

    async def _replies_between(self, session: str, first: int, last: int) -> int:
        replies = 0
        while first < last:
            result, _ = await self._run("count_replies", session=session, first=first, last=last)
            replies, first = replies + result["replies"], result["reached"]
        return replies
