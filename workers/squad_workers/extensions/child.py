"""A long-lived process that speaks in lines, and that the watchdog kills with the worker or its lease."""

import asyncio
import logging
import secrets
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from squad.core.errors import SquadError
from squad.core.limits import MIB
from squad_workers.processes import CommandRunner, CommandStartError
from squad_workers.processes.link import Watch
from squad_workers.processes.shield import see_through
from squad_workers.processes.watchdog import MARKER_VARIABLE

# The program begins when a line arrives, which is once the watchdog knows of it.
_GATE = ("/bin/sh", "-c", 'read -r _ && exec "$@"', "sh")
_LINE_BYTES = 16 * MIB
_LOGGED_BYTES = 8000

log = logging.getLogger(__name__)


class ChildGoneError(SquadError):
    """The message completes "its process ..."."""


class Program(NamedTuple):
    label: str
    argv: Sequence[str]
    directory: Path
    environment: Mapping[str, str]


class _Logged(asyncio.Protocol):
    def __init__(self, label: str) -> None:
        self._label = label

    def data_received(self, data: bytes) -> None:
        if text := data[-_LOGGED_BYTES:].decode(errors="replace").strip():
            log.info("Output of %s: %s", self._label, text)


class Child:
    _input: asyncio.WriteTransport

    def __init__(self, program: Program, runner: CommandRunner) -> None:
        marker, pipe = secrets.token_hex(8), subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                [*_GATE, *program.argv],
                cwd=program.directory,
                env={**program.environment, MARKER_VARIABLE: marker},
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                bufsize=0,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ChildGoneError(f"did not start ({error})") from None
        self._label, self._runner = program.label, runner
        self._watch = Watch(marker, self._process.pid)
        self._output = asyncio.StreamReader(_LINE_BYTES)
        self._pipes: list[asyncio.BaseTransport] = []
        self._killing: asyncio.Task[None] | None = None

    @classmethod
    async def start(cls, program: Program, runner: CommandRunner) -> Self:
        child = cls(program, runner)
        try:
            await see_through(asyncio.create_task(child._connect()))
        except BaseException:
            await child.kill()
            raise
        child.send(b"")
        return child

    @property
    def is_alive(self) -> bool:
        return not (self._killing or self._watch.killed) and self._process.poll() is None

    def send(self, line: bytes) -> None:
        if not self._input.is_closing():
            self._input.write(line + b"\n")

    async def receive(self) -> bytes:
        try:
            return await self._output.readuntil()
        except asyncio.LimitOverrunError:
            await self.kill()
            raise ChildGoneError(f"sent a message over the limit of {_LINE_BYTES // MIB} MiB") from None
        except asyncio.IncompleteReadError:
            await self.kill()
            raise ChildGoneError(self._ending()) from None

    async def kill(self) -> None:
        """Returns once it and all that it started are gone, even if cancelled."""
        self._killing = self._killing or asyncio.create_task(self._kill())
        await see_through(self._killing)

    async def _connect(self) -> None:
        loop, process = asyncio.get_running_loop(), self._process
        try:
            await self._runner.adopt(self._watch)
        except CommandStartError:
            raise ChildGoneError("did not start, because the watchdog did not answer") from None
        self._input, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
        output, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(self._output), process.stdout)
        errors, _ = await loop.connect_read_pipe(lambda: _Logged(self._label), process.stderr)
        self._pipes = [self._input, output, errors]

    async def _kill(self) -> None:
        await self._runner.kill(self._watch)
        self._process.poll()
        for pipe in self._pipes:
            pipe.close()

    def _ending(self) -> str:
        if self._watch.killed:
            return "was stopped, because the worker stalled or shut down"
        return ending(self._process.returncode)


def ending(status: int | None) -> str:
    if status is None:
        return "closed its output"
    return f"exited with status {status}" if status >= 0 else f"died of signal {-status} ({signal.strsignal(-status)})"
