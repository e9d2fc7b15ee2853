"""Has Redis write all that it holds at one moment to its own `dump.rdb`, while it goes on serving."""

import asyncio

from redis.exceptions import RedisError, ResponseError

from squad.core.errors import StoreError
from squad.store.address import Address

FILE = "dump.rdb"
_POLL_SECONDS = 0.05


async def save_snapshot(address: Address) -> None:
    try:
        async with address.client() as redis:
            while True:
                try:
                    await redis.bgsave(schedule=False)
                    break
                except ResponseError as error:
                    # Redis forks one child at a time, and may be rewriting its append-only file.
                    if "in progress" not in str(error) and "child process" not in str(error):
                        raise
                await asyncio.sleep(_POLL_SECONDS)
            while (facts := await redis.info("persistence"))["rdb_bgsave_in_progress"]:
                await asyncio.sleep(_POLL_SECONDS)
    except RedisError as error:
        raise StoreError(f"Redis took no snapshot ({error}). Read its log, and try again.") from None
    if facts["rdb_last_bgsave_status"] != "ok":
        raise StoreError("Redis could not write its snapshot. Free some of its disk, and read its log.")
