"""The watchdog program, and the way that both it and the worker kill a command.

It is run by its path and imports nothing from squad, so that it starts quickly. One message a line:

    in:   watch MARKER PID | forget MARKER | deadline MONOTONIC_SECONDS
    out:  watching MARKER  | killing MARKER
"""

import math
import os
import select
import signal
import time
from collections.abc import Collection, Mapping
from contextlib import suppress

import psutil

MARKER_VARIABLE = "SQUAD_COMMAND_ID"
KILL_SECONDS = 0.5
PAUSE_SECONDS = 0.002
LOOKS_AT_A_STARTING_PROCESS = 25


class Hunt:
    """Finds the processes of some commands: by session, by the marker in their environment, or by their parent."""

    def __init__(self, commands: Mapping[str, int], spared_sessions: Collection[int]) -> None:
        self.found: dict[int, psutil.Process] = {}
        self._markers = set(commands)
        self._sessions = set(commands.values())
        self._spared = {0, os.getsid(0), *spared_sessions} - self._sessions
        self._strangers: dict[int, int] = {}  # pid: parent
        self._looks = 0

    def freeze_all(self, deadline: float) -> None:
        """Frozen processes cannot fork, and their children stay traceable to them."""
        while time.monotonic() < deadline:
            self._looks += 1
            fresh = [pid for pid in psutil.pids() if pid not in self.found and not self._is_cleared(pid)]
            unsettled = [pid for pid in fresh if not self._clear(pid)]
            if not unsettled:
                return
            time.sleep(PAUSE_SECONDS)

    def _is_cleared(self, pid: int) -> bool:
        parent = self._strangers.get(pid)
        return parent is not None and parent not in self.found

    def _clear(self, pid: int) -> bool:
        """Freeze the process if it is a command's. False if there is reason to look again."""
        try:
            session = os.getsid(pid)
            if session in self._spared:
                return True
            process = psutil.Process(pid)
            if session not in self._sessions and (parent := process.ppid()) not in self.found:
                environment = process.environ()
                if not environment and self._may_be_starting(process):
                    return False
                if environment.get(MARKER_VARIABLE) not in self._markers:
                    self._strangers[pid] = parent
                    return True
            process.suspend()
            self.found[pid] = process
            if session == pid:
                self._sessions.add(session)
        except (psutil.AccessDenied, PermissionError):
            self._strangers[pid] = 0
            return True
        except (psutil.Error, OSError):  # It has just ended, perhaps leaving a child.
            self._strangers[pid] = 0
        return False

    def _may_be_starting(self, process: psutil.Process) -> bool:
        """In the middle of exec, a process shows an empty environment."""
        return self._looks == 1 or (
            self._looks < LOOKS_AT_A_STARTING_PROCESS and process.status() != psutil.STATUS_SLEEPING
        )


def signal_group(leader: int, number: signal.Signals) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def kill_commands(commands: Mapping[str, int], spared_sessions: Collection[int] = ()) -> None:
    """Kill all that the commands (marker: pid) started, and wait until it is dead. Sparing sessions saves time."""
    hunt = Hunt(commands, spared_sessions)
    for leader in commands.values():
        signal_group(leader, signal.SIGSTOP)
    try:
        hunt.freeze_all(time.monotonic() + KILL_SECONDS)
    finally:
        for leader in commands.values():
            signal_group(leader, signal.SIGKILL)
        for process in hunt.found.values():
            with suppress(psutil.Error):
                process.kill()
    deadline = time.monotonic() + KILL_SECONDS
    while any(map(is_alive, hunt.found.values())) and time.monotonic() < deadline:
        time.sleep(PAUSE_SECONDS)


class Watchdog:
    def __init__(self) -> None:
        self._commands: dict[str, int] = {}
        self._deadline = math.inf

    def serve(self) -> None:
        partial = b""
        while True:
            wait = min(60, max(0, self._deadline - time.monotonic())) if self._commands else None
            if select.select([0], [], [], wait)[0]:
                if not (chunk := os.read(0, 65536)):
                    return
                *lines, partial = (partial + chunk).split(b"\n")
                for line in lines:
                    self._obey(line.decode().split())
            if time.monotonic() >= self._deadline:
                self.kill_all()

    def kill_all(self) -> None:
        for marker in self._commands:
            self._report("killing", marker)
        if self._commands:
            kill_commands(self._commands)
        self._commands.clear()

    def _obey(self, message: list[str]) -> None:
        match message:
            case ["watch", marker, pid]:
                self._commands[marker] = int(pid)
                if time.monotonic() < self._deadline:
                    self._report("watching", marker)
                else:
                    self.kill_all()
            case ["forget", marker]:
                self._commands.pop(marker, None)
            case ["deadline", seconds]:
                self._deadline = float(seconds)

    def _report(self, event: str, marker: str) -> None:
        with suppress(BlockingIOError, BrokenPipeError):  # A dead or frozen worker must not hold up the killing.
            os.write(1, f"{event} {marker}\n".encode())


def main() -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    os.set_blocking(1, False)
    watchdog = Watchdog()
    try:
        watchdog.serve()
    finally:
        watchdog.kill_all()


if __name__ == "__main__":
    main()
