import os
import re
import time
from contextlib import suppress
from pathlib import Path

import psutil


def until(condition, timeout=30):
    """Poll until `condition` returns something true, and return that."""
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still not true after {timeout} s"
        time.sleep(0.01)
    return result


def pid_in(file):
    """This machine's id for the running process whose id a command, sandboxed or not, writes to `file`."""
    written = until(lambda: file.exists() and file.read_text().strip())
    if not Path("/proc/self/status").exists():
        return int(written)
    return until(lambda: next((pid for pid in psutil.pids() if _own_id(pid, file.parent) == written), None))


def _own_id(pid, folder):
    """The id that a process has in its own namespace, if it works in `folder`."""
    with suppress(OSError):
        if os.path.samefile(f"/proc/{pid}/cwd", folder):
            return re.search(r"(?m)^NSpid:.*\b(\d+)$", Path(f"/proc/{pid}/status").read_text())[1]
    return None


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
