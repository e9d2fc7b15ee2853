"""Whether settled sessions leave Redis, and can be read from here."""

from collections.abc import Iterator

from squad.client.diagnostics import Diagnostics
from squad.monitoring.findings import Finding, ok, problem_from, warning

_BEHIND_SECONDS = 600


def archive(facts: Diagnostics) -> Iterator[Finding]:
    state, is_local = facts.archive, facts.lineage.local
    if state is None:
        return
    if facts.archive_problem:
        yield problem_from(facts.archive_problem)
    elif state.is_served and state.problem:
        yield problem_from(f"On a worker: {state.problem}")
    elif state.is_served and state.lag_seconds > _BEHIND_SECONDS:
        behind = f"Archiving is {state.lag_seconds / 60:.0f} minutes behind."
        yield warning(behind, "If that does not shrink, give more workers SQUAD_ARCHIVE_URL.")
    elif state.is_served or is_local:
        yield ok(f"Settled sessions go to {facts.archive_url or 'the archive of the workers'}.")
    elif state.is_used or facts.archive_url:
        yield warning("No live worker has the archive, so nothing leaves Redis.", "Give the workers SQUAD_ARCHIVE_URL.")
    else:
        yield ok("There is none, so sessions stay in Redis until they expire. See SQUAD_ARCHIVE_URL.")
