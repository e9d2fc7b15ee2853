"""Checks on whether commands are sandboxed."""

from squad.config import bubblewrap
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad.monitoring.findings import Finding, ok, problem_from, warning
from squad.store.fleet import FleetState

_REMEDY = "Use Linux with bubblewrap and SQUAD_SANDBOX=auto, or work in a container that holds nothing else."


def local() -> Finding:
    try:
        settings = WorkerSettings.load()
        found = bubblewrap.for_mode(settings.sandbox)
    except SettingsError as error:
        return problem_from(error)
    if found.program:
        return ok(f"Commands run under bubblewrap, {'with' if settings.sandbox_network else 'without'} network.")
    return warning(f"Commands are not sandboxed, as {found.problem}. They can do whatever you can.", _REMEDY)


def fleet(state: FleetState | None) -> Finding:
    if not (state and state.workers):
        return warning("No worker is there to say whether it has a sandbox.", "Start one, and look again.")
    if lacking := sum(not worker.sandbox for worker in state.workers):
        share = f"{lacking} of {len(state.workers)} workers"
        return warning(f"Commands are not sandboxed on {share}. They can do whatever the worker's user can.", _REMEDY)
    return ok("Commands run under bubblewrap on every worker.")
