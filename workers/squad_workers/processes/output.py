"""A command's output, in bounded memory."""

import asyncio
import os

from squad.core import limits

HEAD_BYTES = limits.TOOL_OUTPUT_CHARACTERS // 3
TAIL_BYTES = limits.TOOL_OUTPUT_CHARACTERS - HEAD_BYTES - 1000  # The rest is room for notes.
CHUNK_BYTES = 64 * 1024
LARGEST_PIPE_BYTES = limits.MIB


class Output:
    """Reads a pipe on the running loop, and keeps its start and its end."""

    def __init__(self, pipe: int) -> None:
        self.ended = asyncio.Event()
        self._pipe = pipe
        self._kept = bytearray()
        self._dropped = 0
        self._loop = asyncio.get_running_loop()
        os.set_blocking(pipe, False)
        self._loop.add_reader(pipe, self._read)

    def finish(self) -> None:
        """Take what is in the pipe now. A process that still holds it is not waited for."""
        for _ in range(LARGEST_PIPE_BYTES // CHUNK_BYTES):
            if not self._read():
                break
        self._loop.remove_reader(self._pipe)

    def text(self) -> str:
        note = f"\n[{self._dropped:,} bytes left out. To see them, send the output to a file and read or search it.]\n"
        gap = note.encode() if self._dropped else b""
        return (self._kept[:HEAD_BYTES] + gap + self._kept[HEAD_BYTES:]).decode(errors="replace")

    def _read(self) -> bool:
        try:
            chunk = os.read(self._pipe, CHUNK_BYTES)
        except BlockingIOError:
            return False
        if not chunk:
            self._loop.remove_reader(self._pipe)
            self.ended.set()
        self._kept += chunk
        excess = max(0, len(self._kept) - HEAD_BYTES - TAIL_BYTES)
        del self._kept[HEAD_BYTES : HEAD_BYTES + excess]
        self._dropped += excess
        return bool(chunk)
