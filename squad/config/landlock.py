"""Whether this machine's kernel can confine commands with Landlock, which needs no namespaces."""

import ctypes
import platform
import sys

# The first that keeps a command from signalling the worker.
_LEAST_VERSION = 6
_CREATE_RULESET, _ASK_VERSION = 444, 1
# Those whose system calls the launcher's filter knows.
_MACHINES = ("x86_64", "aarch64")


def version() -> int:
    """Of the kernel's Landlock interface. 0 if it has none, or a container forbids it."""
    if sys.platform != "linux":
        return 0
    return max(0, int(ctypes.CDLL(None).syscall(_CREATE_RULESET, None, ctypes.c_size_t(0), _ASK_VERSION)))


def problem() -> str:
    """Why it cannot be used, as a clause. Empty if it can."""
    if version() < _LEAST_VERSION:
        return "Landlock needs Linux 6.12 or later, with Landlock switched on"
    if platform.machine() not in _MACHINES:
        return f"squad does not use Landlock on {platform.machine()}"
    return ""
