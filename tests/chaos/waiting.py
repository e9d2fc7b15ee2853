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
    """Its patience runs from the first failure, since a wait may rightly be long."""
    deadline = None
    while True:
        try:
            return await operation(*arguments, **options)
        # The second is for a login or a right that is refused.
        except (StoreUnavailableError, SettingsError, ArchiveError):
            deadline = deadline or time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.2)
