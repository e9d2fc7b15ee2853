"""Adds the sessions that format 1 stored to the indexes and the ledger, a batch at a time, while work goes on."""

from squad.store.connection import Connection
from squad.store.listing import indexed_metadata


async def migrate(connection: Connection) -> None:
    """Any number of workers may run this at once, and any may die halfway."""
    # A deletion moves sessions past the offset, so only a pass that finds nothing is the last.
    while await _one_pass(connection):
        pass


async def _one_pass(connection: Connection) -> bool:
    has_found_any = False
    async for result, _ in connection.pages("unindexed", offset=0):
        if found := {id: indexed_metadata(metadata) for id, metadata in result["metadata"].items()}:
            await connection.run("migrate", indexed=found)
            has_found_any = True
    return has_found_any
