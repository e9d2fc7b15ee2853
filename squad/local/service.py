"""One background process of local mode, and the two file locks that rule its life.

Its keeper holds `NAME.lock` for as long as it runs, so however many commands race to start it, one does.
Those who need it share `NAME.users`. The keeper only retires while it holds that lock alone.
"""

import fcntl
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

REDIS = "redis"
GAVE_UP = b" gave up"
"""A keeper's last word, in its lock file, when the service kept dying."""


def try_lock(file: IO[bytes], kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Service:
    def __init__(self, home: Path, name: str) -> None:
        self.home = home
        self.name = name
        self.lock = home / "run" / f"{name}.lock"
        self.users = home / "run" / f"{name}.users"
        self.log = home / "logs" / f"{name}.log"

    def use(self) -> IO[bytes]:
        """Keep it from retiring until the returned file is closed. Waits if it is retiring now."""
        users = self.users.open("ab")
        fcntl.flock(users, fcntl.LOCK_SH)
        self.users.touch()
        return users

    def is_running(self) -> bool:
        try:
            with self.lock.open("rb") as lock:
                return not try_lock(lock, fcntl.LOCK_SH)
        except FileNotFoundError:
            return False

    def launch(self, command: Sequence[str], environment: Mapping[str, str], idle_seconds: float, store: str) -> None:
        with self.lock.open("ab") as lock, self.log.open("ab") as log:
            # Another command may hold it for an instant, just to look.
            while not try_lock(lock, fcntl.LOCK_EX):
                if self.is_running():
                    return
                time.sleep(0.005)
            lock.truncate(0)
            keeper = [sys.executable, "-P", "-m", "squad.local.keeper", str(self.home), self.name]
            subprocess.run(
                [*keeper, str(lock.fileno()), str(idle_seconds), store, *command],
                env=environment,
                cwd=self.home,
                pass_fds=[lock.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                check=False,
            )

    def signal(self, number: signal.Signals) -> None:
        """The lock file holds the process group, which cannot be another's while the lock is held."""
        if self.is_running():
            with suppress(ProcessLookupError, ValueError):
                os.killpg(int(self.lock.read_text()), number)

    def gave_up(self) -> bool:
        with suppress(OSError):
            return self.lock.read_bytes().endswith(GAVE_UP)
        return False

    def last_words(self) -> str:
        lines = self.log.read_text(errors="replace").strip().splitlines()
        return lines[-1].strip() if lines else "no output"
