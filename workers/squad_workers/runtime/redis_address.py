"""Which Redis this process serves."""

import asyncio
from functools import cache

from squad.config.settings import Settings
from squad.local.stack import LocalStack
from squad.store.address import Address


@cache
def _local_stack() -> LocalStack:
    """Cached, because the local Redis stays up for as long as this object holds it."""
    stack = LocalStack(Settings.load())
    asyncio.run(stack.ensure_redis())
    return stack


def store_address() -> Address:
    url = Settings.load().hub_url()
    return Address.parse(url) if url else _local_stack().address
