"""Which sandbox confines commands on this machine. Workers, `squad run` and `squad doctor` all ask here."""

from typing import Literal, NamedTuple

from squad.config import bubblewrap, landlock
from squad.config.worker_settings import SandboxMode
from squad.core.errors import SettingsError

LANDLOCK_REMEDY = (
    "If commands need more, set on the worker SQUAD_SANDBOX_READABLE (folders to read), SQUAD_SANDBOX_HOSTS (hosts "
    "to reach), SQUAD_SANDBOX_NETWORK=true (the network and localhost) or SQUAD_SANDBOX=off (no sandbox)."
)


class Choice(NamedTuple):
    backend: Literal["bubblewrap", "Landlock"] | None
    problem: str = ""
    """Why there is none, as a clause."""
    program: str | None = None
    """bubblewrap's."""
    passed_over: str = ""
    """Why it is Landlock and not bubblewrap, as a clause."""


def for_mode(mode: SandboxMode) -> Choice:
    """What a worker with this SQUAD_SANDBOX would use. bubblewrap stops more, so it comes first."""
    if mode == "off":
        return Choice(None, "SQUAD_SANDBOX is off")
    first = bubblewrap.probe()
    if first.program:
        return Choice("bubblewrap", program=first.program)
    if not (second := landlock.problem()):
        return Choice("Landlock", passed_over=first.problem)
    problem = f"{first.problem}, and {second}"
    if mode == "required":
        raise SettingsError(
            f"SQUAD_SANDBOX is required, but {problem}. Install bubblewrap on Linux and allow user namespaces, "
            "use a kernel with Landlock, or set SQUAD_SANDBOX=auto."
        )
    return Choice(None, problem)
