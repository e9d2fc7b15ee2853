"""The facts that `squad doctor` judges. What cannot be read is left empty, and hides nothing else."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from squad.catalog import Catalog
from squad.client.producer import Producer
from squad.core.errors import SquadError, StoreUnavailableError
from squad.core.spec import Lineage
from squad.store.fleet import FleetState


@dataclass
class Diagnostics:
    catalog: Catalog
    lineage: Lineage
    local_routes: frozenset[str] | None
    """The providers that this environment has keys for. None in hub mode, where the workers' keys count."""
    address: str | None = None
    """Where Redis is, without its password."""
    server: Mapping[str, Any] | None = None
    """Redis's answer to INFO."""
    fleet: FleetState | None = None
    error: SquadError | None = None
    """Why `fleet` could not be read."""


async def diagnose(producer: Producer) -> Diagnostics:
    routes = producer.local.routes if producer.local else None
    found = Diagnostics(await producer.catalog(), producer.origin.lineage, routes)
    try:
        store = await producer.store()
    except SquadError as error:
        found.error = error
        return found
    found.address = str(store.connection.address)
    try:
        found.fleet = await store.fleet.state()
    except SquadError as error:
        found.error = error
    # A server that is too old, or a format that is too new, still has INFO to give.
    if not isinstance(found.error, StoreUnavailableError):
        with suppress(SquadError):
            found.server = await store.connection.server_facts()
    return found
