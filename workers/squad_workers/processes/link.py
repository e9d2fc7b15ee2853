"""The worker's end of the pipes to its watchdog, which it replaces whenever it dies."""

import math
import os
import selectors
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from squad_workers.processes import watchdog

RESTART_PAUSE_SECONDS = 0.05
CLOSE_SECONDS = 2


@dataclass
class Watch:
    """One command in the watchdog's care."""

    marker: str
    pid: int
    on_report: Callable[[], None] = lambda: None
    killed: bool = False


class WatchdogLink:
    """Thread-safe. Both pipes are non-blocking, so a stuck watchdog cannot stall the heartbeat or the loop."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._watches: dict[str, Watch] = {}
        self._deadline = math.inf
        self._process: subprocess.Popen[bytes] | None = None
        self._thread: threading.Thread | None = None
        self._unsent = bytearray()
        self._partial = b""

    @property
    def is_open(self) -> bool:
        return self._thread is not None and not self._closed.is_set()

    def start(self) -> None:
        with self._lock:
            if self._thread is None:
                self._spawn()
                self._thread = threading.Thread(target=self._supervise, name="squad-watchdog", daemon=True)
                self._thread.start()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            if self._process and self._process.stdin:
                self._process.stdin.close()
        if self._thread:
            self._thread.join(CLOSE_SECONDS)

    def replace(self) -> None:
        with self._lock:
            if self._process:
                self._process.kill()

    def extend(self, deadline: float) -> None:
        with self._lock:
            self._deadline = deadline
            self._send(f"deadline {deadline}\n")

    def watch(self, watch: Watch) -> None:
        with self._lock:
            self._watches[watch.marker] = watch
            self._send(f"watch {watch.marker} {watch.pid}\n")

    def forget(self, watch: Watch) -> None:
        """Afterwards `watch.killed` is final: the watchdog reports before it kills."""
        with self._lock:
            self._receive()
            del self._watches[watch.marker]
            self._send(f"forget {watch.marker}\n")

    def sessions(self) -> set[int]:
        with self._lock:
            return {watch.pid for watch in self._watches.values()}

    def _spawn(self) -> None:
        argv = [sys.executable, "-P", watchdog.__file__]
        pipe = subprocess.PIPE
        self._process = process = subprocess.Popen(argv, stdin=pipe, stdout=pipe, bufsize=0, start_new_session=True)
        assert process.stdin and process.stdout
        os.set_blocking(process.stdin.fileno(), False)
        os.set_blocking(process.stdout.fileno(), False)
        self._unsent, self._partial = bytearray(), b""
        self.extend(self._deadline)
        for watch in list(self._watches.values()):
            self.watch(watch)

    def _supervise(self) -> None:
        while not self._closed.is_set() or self._process:
            if process := self._process:
                self._listen(process)
                with self._lock, process:
                    self._process = None
                    process.kill()
            self._closed.wait(RESTART_PAUSE_SECONDS)
            with self._lock, suppress(OSError):  # Out of processes or descriptors: try again.
                if not self._closed.is_set():
                    self._spawn()

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout
        with selectors.PollSelector() as selector:
            selector.register(process.stdout, selectors.EVENT_READ)
            while self._receive():
                selector.select()

    def _send(self, message: str = "") -> None:
        if self._process and self._process.stdin and not self._process.stdin.closed:
            self._unsent += message.encode()
            with suppress(BlockingIOError, BrokenPipeError):
                del self._unsent[: os.write(self._process.stdin.fileno(), self._unsent)]

    def _receive(self) -> bool:
        """Take in the reports so far. False once the watchdog has ended."""
        with self._lock:
            while self._process and self._process.stdout:
                try:
                    chunk = os.read(self._process.stdout.fileno(), 65536)
                except BlockingIOError:
                    self._send()
                    return True
                if not chunk:
                    break
                *lines, self._partial = (self._partial + chunk).split(b"\n")
                for line in lines:
                    event, _, marker = line.decode(errors="replace").partition(" ")
                    if watch := self._watches.get(marker):
                        watch.killed |= event == "killing"
                        watch.on_report()
            return False
