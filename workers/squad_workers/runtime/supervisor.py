"""`squad worker --processes`: keeps several workers running, each an ordinary one in a process of its own.

A worker's stdin is a socket to its supervisor. The worker writes to it once it is ready, and dies when it closes.
"""

import asyncio
import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30
_STEADY_SECONDS = 60
# A worker gives up 5 s after its drain, and whatever runs the supervisor is advised to wait 10 s.
_OVERDUE_SECONDS = 8
_STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGQUIT, signal.SIGHUP)

log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, commands: Sequence[Sequence[str]], drain_seconds: float) -> None:
        self._commands, self._drain_seconds = commands, drain_seconds
        self._running: set[asyncio.subprocess.Process] = set()
        self._one_was_ready, self._stopping = asyncio.Event(), asyncio.Event()

    async def run(self) -> int:
        """Returns the exit status."""
        for number in _STOP_SIGNALS:
            if number is not signal.SIGHUP or signal.getsignal(number) is not signal.SIG_IGN:  # As under nohup.
                asyncio.get_running_loop().add_signal_handler(number, self._stop, number)
        # One goes first, so that a wrong setting is reported once.
        keepers = [asyncio.create_task(self._keep(1))]
        ready = asyncio.create_task(self._one_was_ready.wait())
        await asyncio.wait([*keepers, ready], return_when=asyncio.FIRST_COMPLETED)
        if self._one_was_ready.is_set() and not self._stopping.is_set():
            keepers += [asyncio.create_task(self._keep(number)) for number in range(2, len(self._commands) + 1)]
        return max(await asyncio.gather(*keepers))

    async def _keep(self, number: int) -> int:
        pause = _FIRST_PAUSE_SECONDS
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                status = await self._run_once(self._commands[number - 1])
            except OSError as error:
                log.error("Cannot start worker %d: %s", number, error)
                status = 1
            if self._stopping.is_set() and status in (0, -signal.SIGTERM):  # The second had not begun to serve.
                break
            if self._stopping.is_set() or not self._one_was_ready.is_set():
                if status < 0:
                    log.error("Worker %d %s", number, _ending(status))
                return max(status, 1)
            if status == 0 or time.monotonic() - began >= _STEADY_SECONDS:
                pause = _FIRST_PAUSE_SECONDS
            level = logging.WARNING if status else logging.INFO
            log.log(level, "Worker %d %s. Another takes its place in %g s", number, _ending(status), pause)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), pause)
            pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        return 0

    async def _run_once(self, command: Sequence[str]) -> int:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                # In a session of its own, or Ctrl-C would reach it twice.
                process = await asyncio.create_subprocess_exec(*command, stdin=theirs.fileno(), start_new_session=True)
            self._running.add(process)
            if self._stopping.is_set():
                self._send(signal.SIGTERM)
            ours.setblocking(False)
            if await asyncio.get_running_loop().sock_recv(ours, 1):
                self._one_was_ready.set()
            status = await process.wait()
            self._running.remove(process)
            return status

    def _stop(self, number: int) -> None:
        if not self._stopping.is_set():
            log.info("Draining every worker")
            self._stopping.set()
            self._send(signal.SIGTERM)
            asyncio.get_running_loop().call_later(self._drain_seconds + _OVERDUE_SECONDS, self._send, signal.SIGKILL)
        elif number == signal.SIGINT:
            self._send(signal.SIGKILL)

    def _send(self, number: int) -> None:
        for process in self._running:
            if process.returncode is None:
                # Not `send_signal`, which may reap the process and so lose its status.
                with suppress(ProcessLookupError):
                    os.kill(process.pid, number)


def _ending(status: int) -> str:
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with {status}" if status else "was shut down"


def follow_supervisor() -> Callable[[], object]:
    """Makes this process die with its supervisor. Returns the function that reports it ready."""
    line = os.dup(0)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)

    def die_with_it() -> None:
        with suppress(OSError):
            os.read(line, 1)
        # As if this worker had been killed too: its watchdog ends its commands, and other workers resume its turns.
        os._exit(1)

    threading.Thread(target=die_with_it, name="squad-supervised", daemon=True).start()
    return lambda: os.write(line, b".")
