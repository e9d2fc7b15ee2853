"""Whether bubblewrap can confine commands on this machine."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple

from squad.core.limits import shorten

ISOLATION = ("--unshare-all", "--cap-drop", "ALL", "--die-with-parent")
_PROBE_SECONDS = 10


class Bubblewrap(NamedTuple):
    program: str | None
    problem: str = ""
    """Why there is no program, as a clause."""


def probe() -> Bubblewrap:
    """Runs it, because containers and some distributions have the program but forbid the namespaces."""
    if sys.platform != "linux":
        return Bubblewrap(None, "bubblewrap needs Linux")
    if not (program := shutil.which("bwrap")):
        return Bubblewrap(None, "bubblewrap is not installed")
    argv = [program, *ISOLATION, "--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]
    try:
        trial = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, env={}, timeout=_PROBE_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Bubblewrap(None, f"bubblewrap did not run ({type(error).__name__})")
    if trial.returncode:
        return Bubblewrap(None, f"bubblewrap cannot run here ({shorten(trial.stderr.decode(errors='replace'), 160)})")
    return Bubblewrap(os.path.abspath(program))
