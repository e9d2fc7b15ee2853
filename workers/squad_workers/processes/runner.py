"""Runs commands on the asyncio loop, each in its own session and in the watchdog's care."""

import asyncio
import secrets
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from squad.core.errors import SquadError
from squad_workers.processes.link import Watch, WatchdogLink
from squad_workers.processes.output import Output
from squad_workers.processes.resources import Limits, Meter
from squad_workers.processes.shield import see_through
from squad_workers.processes.watchdog import MARKER_VARIABLE, kill_commands

# The command begins when a line arrives. If the worker dies first, `read` fails and it never does.
GATE = ("/bin/sh", "-c", 'read -r _ && exec "$@" </dev/null', "sh")
REGISTRATION_SECONDS = 10
POLL_SECONDS = 0.1


class CommandStartError(SquadError):
    """The command did not begin, so it had no effect."""


@dataclass(frozen=True)
class CommandResult:
    output: str
    exit_code: int | None
    """Negative for a signal; None if the command timed out, was interrupted or met a limit."""
    timed_out: bool = False
    interrupted: bool = False
    """The watchdog killed it, because the lease deadline passed or the runner was closed."""
    limit: str | None = None
    """The limit that it met, and the remedy."""


class CommandRunner:
    """One for each worker. `start`, `extend` and `close` may be called from any thread."""

    def __init__(self) -> None:
        self._link = WatchdogLink()
        # Its own thread, so that a cancel never queues behind file reads.
        self._killer = ThreadPoolExecutor(1, "squad-kill")
        self._doomed: deque[Watch] = deque()

    def start(self) -> None:
        self._link.start()

    def extend(self, deadline: float) -> None:
        """Let commands live until this `time.monotonic()`. Before the first call there is no deadline."""
        self._link.extend(deadline)

    def close(self) -> None:
        """End the watchdog, which first kills the commands that still run."""
        self._link.close()

    async def run(
        self,
        argv: Sequence[str],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        timeout: float,
        guard: Callable[[], None],
        limits: Limits | None = None,
    ) -> CommandResult:
        """However this ends, the command's processes are gone. `guard` is called on the loop, so it must be quick."""
        output = Output()
        result = await self.run_into(
            output, argv, cwd=cwd, environment=environment, timeout=timeout, guard=guard, limits=limits
        )
        return replace(result, output=await output.take())

    async def run_into(
        self,
        output: Output,
        argv: Sequence[str],
        *,
        cwd: Path,
        environment: Mapping[str, str],
        timeout: float,
        guard: Callable[[], None],
        limits: Limits | None = None,
    ) -> CommandResult:
        """Like `run`, but what the command prints is left in `output`, from which it can be taken meanwhile."""
        if not self._link.is_open:
            raise CommandStartError("The command did not start, because the worker's command runner is not running.")
        marker = secrets.token_hex(8)
        process = spawn(argv, cwd, {**environment, MARKER_VARIABLE: marker})
        assert process.stdin and process.stdout
        with process.stdin, process.stdout:
            watch = Watch(marker, process.pid)
            output.follow(process.stdout.fileno())
            meter = Meter(limits or Limits(), process.pid, cwd)
            metering = asyncio.create_task(meter.until_met())
            try:
                meter.brace()
                await self.adopt(watch)
                guard()
                if not watch.killed:
                    with suppress(BrokenPipeError):
                        process.stdin.write(b"\n")
                ended = await wait_for_exit(process, output, timeout, metering)
            finally:
                metering.cancel()
                try:
                    await self.kill(watch)
                finally:
                    process.poll()
                    output.finish()
        if watch.killed and process.returncode in (None, -signal.SIGKILL):
            return CommandResult("", None, interrupted=True)
        if limit := await meter.settle():
            return CommandResult("", None, limit=limit)
        return CommandResult("", process.returncode if ended else None, timed_out=not ended)

    async def adopt(self, watch: Watch) -> None:
        """Put a process, which has its own session and the marker, in the watchdog's care until `kill`."""
        loop, reported = asyncio.get_running_loop(), asyncio.Event()

        def on_report() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(reported.set)

        watch.on_report = on_report
        self._link.watch(watch)
        await self._await_registration(reported)

    async def kill(self, watch: Watch) -> None:
        self._doomed.append(watch)
        try:
            await see_through(asyncio.get_running_loop().run_in_executor(self._killer, self._kill_doomed))
        finally:
            self._link.forget(watch)

    async def _await_registration(self, reported: asyncio.Event) -> None:
        if not await wait_for_event(reported, REGISTRATION_SECONDS):
            self._link.replace()
            raise CommandStartError("The command did not start, because the watchdog did not answer. Try again.")

    def _kill_doomed(self) -> None:
        """Commands that end together share one look through the machine's processes."""
        if batch := [self._doomed.popleft() for _ in range(len(self._doomed))]:
            kill_commands({watch.marker: watch.pid for watch in batch}, self._link.sessions())


def spawn(argv: Sequence[str], cwd: Path, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            [*GATE, *argv],
            cwd=cwd,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise CommandStartError(f"The command did not start: {error}.") from None


async def wait_for_event(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def wait_for_exit(
    process: subprocess.Popen[bytes], output: Output, timeout: float, metering: asyncio.Task[None]
) -> bool:
    """Polls, as asyncio's own wait takes a thread for each process on Python 3.11 and also waits for the pipe."""
    clock = asyncio.get_running_loop().time
    deadline, pause = clock() + timeout, 0.001
    while process.poll() is None:
        if metering.done():
            metering.result()
            return False
        if (left := deadline - clock()) <= 0:
            return False
        if output.ended.is_set():  # The exit usually follows at once.
            await asyncio.sleep(min(pause, left))
            pause = min(pause * 2, POLL_SECONDS)
        else:
            await wait_for_event(output.ended, min(POLL_SECONDS, left))
    return True
