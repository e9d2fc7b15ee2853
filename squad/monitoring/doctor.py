"""Runs every check that can run. What cannot be read is a finding, and hides only the checks that need it."""

from collections.abc import Iterable

from squad.client.producer import Producer
from squad.core.errors import SquadError, StoreUnavailableError
from squad.monitoring import fleet_checks, preset_checks, redis_checks, sandbox_checks
from squad.monitoring.findings import Finding, ok, problem_from, warning
from squad.store.broker import DEFAULT_QUEUE
from squad.store.fleet import FleetState
from squad.store.store import Store

Checks = dict[str, Iterable[Finding]]


async def examine(producer: Producer) -> list[tuple[str, Finding]]:
    """Each finding with the name of its check. It may start the local Redis, but never a worker."""
    checks, state = await _examine_redis(producer)
    catalog, lineage = await producer.catalog(), producer.origin.lineage
    reachable = {DEFAULT_QUEUE: producer.local.routes} if producer.local else _advertised(state)
    if state:
        checks["format"] = [fleet_checks.stored_format(state)]
        checks["workers"] = fleet_checks.workers(state, lineage.local)
        checks["queues"] = fleet_checks.queues(state, lineage.local)
    checks["models"] = preset_checks.bundled_models(reachable, lineage)
    checks["presets"] = [*preset_checks.preset_models(catalog, reachable, lineage), *preset_checks.files(catalog)]
    checks["sandbox"] = [sandbox_checks.local() if producer.local else sandbox_checks.fleet(state)]
    return [(name, finding) for name, findings in checks.items() for finding in findings]


async def _examine_redis(producer: Producer) -> tuple[Checks, FleetState | None]:
    try:
        store = await producer.store()
    except SquadError as error:
        return {"redis": [problem_from(error)]}, None
    try:
        state = await store.fleet.state()
    except StoreUnavailableError as error:
        return {"redis": [problem_from(error)]}, None
    except SquadError as error:
        # A server that is too old, or a format that is too new, still has INFO to give.
        checks = await _examine_server(store, producer)
        return ({**checks, "format": [problem_from(error)]} if checks else {"redis": [problem_from(error)]}), None
    silent = warning("The server refused INFO, so its settings are unknown.", "Allow INFO for this Redis user.")
    return await _examine_server(store, producer) or {"redis": [silent]}, state


async def _examine_server(store: Store, producer: Producer) -> Checks:
    try:
        info = await store.connection.server_facts()
    except SquadError:
        return {}
    where = ok(f"{'Local' if producer.local else 'Hub'} mode, at {store.connection.address}.")
    return {
        "redis": [where, redis_checks.version(info)],
        "persistence": [redis_checks.persistence(info)],
        "eviction": [redis_checks.eviction(info)],
    }


def _advertised(state: FleetState | None) -> dict[str, frozenset[str]]:
    reachable: dict[str, frozenset[str]] = {}
    for worker in state.workers if state else ():
        for queue in worker.queues:
            reachable[queue] = reachable.get(queue, frozenset()).union(worker.routes)
    return reachable
