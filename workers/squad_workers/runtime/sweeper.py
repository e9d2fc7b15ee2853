"""Every worker wakes the turns that nothing else will, deletes expired conversations, and migrates an older store."""

import asyncio
import time
from contextlib import suppress

from squad.core.errors import ConflictError, SquadError
from squad.store.migration import migrate
from squad.store.store import Store

_INTERVAL_SECONDS = 0.25


async def sweep_forever(store: Store, lease_seconds: float) -> None:
    await asyncio.gather(_sweep(store, lease_seconds), _migrate(store))


async def _migrate(store: Store) -> None:
    while True:
        with suppress(SquadError):
            return await migrate(store.connection)
        await asyncio.sleep(_INTERVAL_SECONDS)


async def _sweep(store: Store, lease_seconds: float) -> None:
    recover_from = 0.0
    while True:
        try:
            sweep = await store.fleet.sweep(lease_seconds, recover=time.monotonic() >= recover_from)
            for conversation in sweep.expired:
                with suppress(ConflictError):
                    await store.conversations.delete_batch(conversation, only_expired=True)
            if sweep.more or sweep.expired:
                continue
        except SquadError:
            # Nobody could renew during an outage. Let the owners do so before their turns are taken from them.
            recover_from = time.monotonic() + min(lease_seconds / 2, 1.5)
        await asyncio.sleep(_INTERVAL_SECONDS)
