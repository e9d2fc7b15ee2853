"""A chat without a terminal: each line waits for its answer."""

import asyncio
import io
import signal
import sys
from collections.abc import Iterator

from squad.cli.chat.feed import Entry
from squad.cli.chat.lead import Chat
from squad.cli.chat.slash import understand
from squad.cli.connect import stop
from squad.cli.follow import status_of, tell_notes
from squad.cli.launch import interruptible
from squad.cli.output import Exit, say, show_content
from squad.core.errors import InvalidInputError
from squad.core.limits import TEXT_BYTES


async def converse(chat: Chat) -> Exit:
    """Only new replies go to stdout. It stops at a turn that does not complete, since later lines build on it."""
    for entry in await chat.history():
        _tell(entry)
    # asyncio's own handler would only cancel the task, and leave the read waiting.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for kind, text in map(understand, _lines()):
        if kind == "exit":
            break
        if kind == "mistake":
            raise InvalidInputError(text)
        if kind == "help":
            _tell(Entry("reply", text))
        elif kind in ("diff", "undo"):
            entry = await (chat.diff() if kind == "diff" else chat.undo())
            show_content(entry.text) if entry.kind == "reply" else _tell(entry)
        elif (status := await _turn(chat, text)) != Exit.OK:
            return status
    return Exit.OK


async def _turn(chat: Chat, line: str) -> Exit:
    async with interruptible() as interrupted:
        await chat.send(line)
        assert chat.feed

        async def cancel_when_interrupted() -> None:
            await interrupted.wait()
            await chat.cancel()

        beside = [
            asyncio.create_task(job) for job in (cancel_when_interrupted(), tell_notes(chat.squad, chat.feed.tree))
        ]
        try:
            async for entry in chat.news(follow=True):
                show_content(entry.text) if entry.kind == "reply" else _tell(entry)
        finally:
            await stop(*beside)
        return Exit.FAILED if interrupted.is_set() else status_of(await chat.feed.lead.get())


def _tell(entry: Entry) -> None:
    for line in entry.text.splitlines():
        say(f"> {line}" if entry.kind == "message" else line)


def _lines() -> Iterator[str]:
    stdin = io.TextIOWrapper(sys.stdin.buffer, encoding="utf-8-sig")
    try:
        # One character past the limit is enough to have a line refused.
        while line := stdin.readline(TEXT_BYTES + 1):
            if line.strip():
                yield line.removesuffix("\n")
    except UnicodeDecodeError:
        raise InvalidInputError("Standard input is not UTF-8 text. Convert it first.") from None
