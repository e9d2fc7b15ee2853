"""Runs every check that can run. What cannot be read is a finding, and hides only the checks that need it."""

from collections.abc import Iterable

from squad.client.diagnostics import Diagnostics
from squad.monitoring import archive_checks, fleet_checks, preset_checks, redis_checks, sandbox_checks
from squad.monitoring.findings import Finding, ok, problem_from, warning
from squad.store.broker import DEFAULT_QUEUE

Checks = dict[str, Iterable[Finding]]


def examine(facts: Diagnostics) -> list[tuple[str, Finding]]:
    """Each finding with the name of its check."""
    checks, state, catalog, lineage = _examine_redis(facts), facts.fleet, facts.catalog, facts.lineage
    reachable = reachable_routes(facts)
    if facts.missing_rights is not None:
        checks["rights"] = [redis_checks.rights(facts.missing_rights)]
    if facts.home_problem:
        checks["home"] = [problem_from(facts.home_problem)]
    if state:
        checks["format"] = [fleet_checks.stored_format(state)]
        checks["workers"] = fleet_checks.workers(state, lineage.local)
        checks["queues"] = fleet_checks.queues(state, lineage.local)
        checks["archive"] = archive_checks.archive(facts)
    checks["models"] = preset_checks.bundled_models(reachable, lineage)
    checks["presets"] = [*preset_checks.preset_models(catalog, reachable, lineage), *preset_checks.files(catalog)]
    checks["sandbox"] = [sandbox_checks.local() if lineage.local else sandbox_checks.fleet(state)]
    return [(name, finding) for name, findings in checks.items() for finding in findings]


def _examine_redis(facts: Diagnostics) -> Checks:
    if facts.server is None:
        silent = warning("The server refused INFO, so its settings are unknown.", "Allow INFO for this Redis user.")
        return {"redis": [problem_from(facts.error) if facts.error else silent]}
    where = ok(f"{'Local' if facts.lineage.local else 'Hub'} mode, at {facts.address}.")
    checks: Checks = {
        "redis": [where, redis_checks.version(facts.server)],
        "persistence": [redis_checks.persistence(facts.server)],
        "eviction": [redis_checks.eviction(facts.server)],
        "memory": [redis_checks.memory(facts.server, has_archive=bool(facts.archive and facts.archive.is_used))],
    }
    if facts.error and not facts.missing_rights:
        checks["format"] = [problem_from(facts.error)]
    return checks


def reachable_routes(facts: Diagnostics) -> dict[str, frozenset[str]]:
    """For each queue that is served."""
    if facts.local_routes is not None:
        return {DEFAULT_QUEUE: facts.local_routes}
    reachable: dict[str, frozenset[str]] = {}
    for worker in facts.fleet.workers if facts.fleet else ():
        for queue in worker.queues:
            reachable[queue] = reachable.get(queue, frozenset()).union(worker.routes)
    return reachable
