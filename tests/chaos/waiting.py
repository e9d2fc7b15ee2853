import asyncio
import time

from squad import SettingsError, StoreUnavailableError
from squad.archive import ArchiveError

PATIENCE_SECONDS = 120
"""No fault lasts nearly so long, so whatever does is a finding."""


async def soon(condition, seconds):
    """What `condition` returns once that is true, or when the time is up."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return result


async def through_outages(operation, *arguments, **options):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return await operation(*arguments, **options)
        # The second is for a login or a right that is refused.
        except (StoreUnavailableError, SettingsError, ArchiveError):
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)
