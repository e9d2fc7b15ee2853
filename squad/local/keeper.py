"""The process that runs one local service: restarts it when it dies, and retires it when nobody needs it."""

import fcntl
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from squad.local.service import GAVE_UP, REDIS, Service, try_lock

_POLL_SECONDS = 0.25
_STARTUP_SECONDS = 10
_FAILED_STARTS = 3
_BAD_SETTINGS = 2


class Keeper:
    def __init__(self, service: Service, lock: int, idle_seconds: float, store: str, command: list[str]) -> None:
        self._service, self._lock, self._store, self._command = service, lock, store, command
        self._idle_seconds = idle_seconds
        self._users = service.users.open("ab")
        self._needed_at = time.time()
        self._stopping = False

    def run(self) -> None:
        signal.signal(signal.SIGTERM, self._stop)
        failures = 0
        while not self._stopping:
            began = time.monotonic()
            status = self._run_once()
            is_failed_start = status >= 0 and time.monotonic() - began < _STARTUP_SECONDS
            failures = failures + 1 if is_failed_start else 0
            if not self._stopping and (failures == _FAILED_STARTS or status == _BAD_SETTINGS):
                self._stopping = True
                # The file's block has room for this even on a full disk, unless the file system copies on write.
                with suppress(OSError):
                    os.write(self._lock, GAVE_UP)
        # Before the users' lock goes, so that whoever waits for that finds the service stopped.
        os.close(self._lock)

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _run_once(self) -> int:
        # The child shares the lock, so killing the keeper alone cannot lead to a second copy.
        with subprocess.Popen(self._command, pass_fds=[self._lock]) as child:
            while not self._stopping:
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(_POLL_SECONDS)
                if self._has_lost_its_home():
                    # A Redis that stops in good order removes its socket, which may be its successor's by now.
                    child.kill()
                    self._stopping = True
                else:
                    self._stopping |= self._has_retired()
            child.terminate()
            return child.wait()

    def _has_lost_its_home(self) -> bool:
        """Also true if another has been made in its place."""
        return os.fstat(self._users.fileno()).st_nlink == 0 or not self._service.users.exists()

    def _has_retired(self) -> bool:
        """If so, the users' lock stays held."""
        if time.time() - max(self._needed_at, os.fstat(self._users.fileno()).st_mtime) < self._idle_seconds:
            return False
        if try_lock(self._users, fcntl.LOCK_EX):
            if self._service.name == REDIS or not self._has_work():
                return True
            fcntl.flock(self._users, fcntl.LOCK_UN)
        self._needed_at = time.time()
        return False

    def _has_work(self) -> bool:
        from squad.local.workload import has_work

        return has_work(self._store, self._service.name)


def main(home: str, name: str, lock: str, idle_seconds: str, store: str, *command: str) -> None:
    os.write(int(lock), str(os.getpgid(0)).encode())
    # The launcher waits for this first process, and so leaves no zombie.
    if os.fork():
        return
    with ExitStack() as held:
        if name != REDIS:
            held.enter_context(Service(Path(home), REDIS).use())
        Keeper(Service(Path(home), name), int(lock), float(idle_seconds), store, list(command)).run()


if __name__ == "__main__":
    main(*sys.argv[1:])
