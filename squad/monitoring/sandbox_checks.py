"""Checks on whether commands are sandboxed."""

from collections import Counter

from squad.config import sandboxes
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad.monitoring.findings import Finding, ok, problem_from, warning
from squad.store.fleet import FleetState

_REMEDY = (
    "Use Linux with bubblewrap or Landlock and SQUAD_SANDBOX=auto, or work in a container that holds nothing else."
)
_GAPS = "They can still read the secrets in their workspace, and write files there that you later run."
_LANDLOCK = (
    "Landlock also leaves open git's settings and hooks, the modes of your files, and /dev/shm. "
    f"{sandboxes.LANDLOCK_REMEDY}"
)


def local() -> Finding:
    try:
        settings = WorkerSettings.load()
        found = sandboxes.for_mode(settings.sandbox)
    except SettingsError as error:
        return problem_from(error)
    if found.backend:
        state = f"Commands run under {found.backend}, {'with' if settings.sandbox_network else 'without'} network"
        return ok(f"{state}, as {found.passed_over}. {_GAPS} {_LANDLOCK}" if found.passed_over else f"{state}. {_GAPS}")
    return warning(f"Commands are not sandboxed, as {found.problem}. They can do whatever you can.", _REMEDY)


def fleet(state: FleetState | None) -> Finding:
    if not (state and state.workers):
        return warning("No worker is there to say whether it has a sandbox.", "Start one, and look again.")
    if lacking := sum(not worker.sandbox for worker in state.workers):
        share = f"{lacking} of {len(state.workers)} workers"
        return warning(f"Commands are not sandboxed on {share}. They can do whatever the worker's user can.", _REMEDY)
    counts = Counter(worker.sandbox_backend or "bubblewrap" for worker in state.workers)
    shares = [f"{name} on {count} of {len(state.workers)} workers" for name, count in sorted(counts.items())]
    where = " and ".join(shares) if len(counts) > 1 else f"{next(iter(counts))} on every worker"
    return ok(f"Commands run under {where}. {_GAPS}" + (f" {_LANDLOCK}" if "Landlock" in counts else ""))
