"""Whether a local worker is still needed. Apart from the keeper, which starts sooner without these imports."""

import asyncio

from squad.core.errors import SquadError
from squad.store.address import Address
from squad.store.store import Store


def has_work(url: str, queue: str) -> bool:
    async def ask() -> bool:
        store = Store(Address.parse(url), patience=0)
        try:
            state = await store.fleet.state()
            # A turn that a message bound to another queue still runs where it began, so any may be this worker's.
            return queue in state.unsettled or state.running > 0
        except SquadError:
            return True
        finally:
            await store.close()

    return asyncio.run(ask())
