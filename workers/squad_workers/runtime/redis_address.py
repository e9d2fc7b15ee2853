"""Which Redis this process serves."""

import asyncio
from dataclasses import replace
from functools import cache

from squad.config.settings import Settings
from squad.local.stack import LocalStack
from squad.store.address import Address
from squad.store.silence import workers_silence


@cache
def _local_stack() -> LocalStack:
    """Cached, because the local Redis stays up for as long as this object holds it."""
    stack = LocalStack(Settings.load())
    asyncio.run(stack.ensure_redis())
    return stack


def store_address() -> Address:
    settings = Settings.load()
    if not (url := settings.hub_url()):
        return _local_stack().address
    return replace(Address.parse(url), silence_seconds=workers_silence(settings.lease_seconds))
