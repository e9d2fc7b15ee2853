"""A command's output, in bounded memory."""

import asyncio
import codecs
import os
from collections.abc import Callable
from weakref import WeakSet

from squad.core import limits
from squad_workers.processes.terminal import as_displayed

END_BYTES = 4 * limits.MIB
CHUNK_BYTES = 64 * 1024
LARGEST_PIPE_BYTES = limits.MIB
PAUSE_SECONDS = 0.002
_flooding: WeakSet["Output"] = WeakSet()


class Output:
    """Reads a pipe on the running loop, and keeps the start and the end of what has not been taken."""

    def __init__(self) -> None:
        self.ended = asyncio.Event()
        self.notes: Callable[[], str] = str
        """Gives lines of the worker's own, to follow what is taken."""
        self._pipe: int | None = None
        self._head, self._tail = bytearray(), bytearray()
        self._dropped = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._loop = asyncio.get_running_loop()

    def follow(self, pipe: int) -> None:
        self._pipe = pipe
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._on_readable, pipe)

    def finish(self) -> None:
        """Take what is in the pipe now. A process that still holds it is not waited for."""
        assert self._pipe is not None
        for _ in range(LARGEST_PIPE_BYTES // CHUNK_BYTES):
            if not self._read(self._pipe):
                break
        self._loop.remove_reader(self._pipe)
        self._pipe = None
        _flooding.discard(self)

    def holds(self, text: str) -> bool:
        return any(text.encode(errors="replace") in part for part in (self._head, self._tail))

    async def take(self) -> str:
        """What has come since the last call, as a terminal would show it."""
        gap = f"\n[{self._dropped:,} bytes were not kept. To keep all, send the output to a file.]\n"
        kept = self._head + (gap.encode() if self._dropped else b"") + self._tail
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        text = await asyncio.to_thread(as_displayed, self._decoder.decode(kept, final=self._pipe is None))
        return text + self.notes()

    def _on_readable(self, pipe: int) -> None:
        """Output that is only dropped is read at a pace that all such commands share, so they cannot take the loop."""
        if self._read(pipe) and self._dropped:
            _flooding.add(self)
            self._loop.remove_reader(pipe)
            self._loop.call_later(PAUSE_SECONDS * len(_flooding), self._resume)

    def _resume(self) -> None:
        _flooding.discard(self)
        if self._pipe is not None:
            self.follow(self._pipe)

    def _read(self, pipe: int) -> bool:
        try:
            chunk = os.read(pipe, CHUNK_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._loop.remove_reader(pipe)
            self.ended.set()
        (self._head if len(self._head) < END_BYTES else self._tail).extend(chunk)
        excess = max(0, len(self._tail) - END_BYTES)
        del self._tail[:excess]
        self._dropped += excess
        return bool(chunk)
