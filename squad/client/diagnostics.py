"""The facts that `squad doctor` judges. What cannot be read is left empty, and hides nothing else."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from squad.archive import Archive
from squad.catalog import Catalog
from squad.client.producer import Producer
from squad.config.home import home_problem
from squad.core.errors import SquadError, StoreUnavailableError
from squad.core.spec import Lineage
from squad.store.archive_chores import ArchiveState, archive_state, check_identity
from squad.store.fleet import FleetState
from squad.store.store import Store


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
    missing_rights: list[str] | None = None
    """The ACL rules that this Redis user would need to run clients and workers."""
    home_problem: str | None = None
    """In local mode, why SQUAD_HOME takes no files."""
    archive: ArchiveState | None = None
    archive_url: str | None = None
    """This client's."""
    archive_problem: str | None = None
    """Why this client cannot read it."""


async def diagnose(producer: Producer) -> Diagnostics:
    routes = producer.local.routes if producer.local else None
    found = Diagnostics(await producer.catalog(), producer.origin.lineage, routes)
    if producer.local:
        found.home_problem = await asyncio.to_thread(home_problem, producer.local.home)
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
    if found.fleet:
        await _look_at_archive(found, store, producer.archive)
    # A server that is too old, or a format that is too new, still has INFO to give.
    if not isinstance(found.error, StoreUnavailableError):
        with suppress(SquadError):
            found.server = await store.connection.server_facts()
        with suppress(SquadError):
            found.missing_rights = await store.connection.missing_rights()
    return found


async def _look_at_archive(found: Diagnostics, store: Store, archive: Archive | None) -> None:
    try:
        found.archive = await archive_state(store.connection)
        if archive:
            found.archive_url = archive.url
            await check_identity(store.connection, archive)
    except SquadError as error:
        found.archive_problem = str(error)
