"""Whether a local worker is still needed. Apart from the keeper, which starts sooner without these imports."""

import asyncio

from squad.errors import SquadError
from squad.store.address import Address
from squad.store.store import Store


def has_work(url: str, queue: str) -> bool:
    async def ask() -> bool:
        store = Store(Address.parse(url), patience=0)
        try:
            return queue in (await store.fleet.state()).unsettled
        except SquadError:
            return True
        finally:
            await store.close()

    return asyncio.run(ask())
