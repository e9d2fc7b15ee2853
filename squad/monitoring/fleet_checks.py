"""Checks on the store, the workers and their queues."""

from collections.abc import Iterator

from squad.core.version import __version__
from squad.monitoring.findings import Finding, ok, problem, problem_from, warning
from squad.store.fleet import Backlog, FleetState


def stored_format(state: FleetState) -> Finding:
    """The store itself refuses a format that this release cannot read."""
    return ok("Nothing is stored yet." if state.format is None else f"The store has format {state.format}.")


def workers(state: FleetState, is_local: bool) -> Iterator[Finding]:
    if not state.workers and is_local:
        yield ok("None is running. One starts with the first session.")
    elif not state.workers:
        yield problem("No worker is alive.", "Run `squad worker` with the same SQUAD_REDIS_URL.")
    for worker in sorted(state.workers, key=lambda worker: worker.id):
        doing = "draining" if worker.draining else f"on {','.join(worker.queues) or 'no queue'}"
        text = f"{worker.id}: version {worker.version}, concurrency {worker.concurrency}, {doing}."
        if worker.problem:
            yield problem_from(f"{worker.id}: {worker.problem}")
        elif worker.version == __version__:
            yield ok(text)
        else:
            yield warning(text, f"This is version {__version__}. Upgrade whichever is older.")


def queues(state: FleetState, is_local: bool) -> Iterator[Finding]:
    served = {queue for worker in state.workers for queue in worker.queues}
    for queue in state.queues:
        backlog = state.queued.get(queue, Backlog())
        oldest = f", the oldest for {backlog.age_seconds:.0f} s" if backlog.depth else ""
        text = f"{queue}: {state.unsettled.get(queue, 0)} unsettled, {backlog.depth} queued{oldest}."
        if queue in served:
            yield ok(text)
        else:
            resume = "Find its sessions with `squad ls`. `squad message ID` resumes one, and `squad cancel ID` ends it."
            yield problem(
                f"{text} No worker serves it.", resume if is_local else f"Run `squad worker --queues {queue}`."
            )
