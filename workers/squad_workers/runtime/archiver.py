"""Every worker that has an archive moves settled sessions there, a few at a time, beside its turns."""

import asyncio
import logging
import time
from contextlib import suppress

from squad.archive import Archive, ArchiveError
from squad.core.errors import SquadError
from squad.store.address import Address
from squad.store.archive_chores import Chore, Chores
from squad.store.store import Store

log = logging.getLogger(__name__)

_AT_ONCE = 4
_INTERVAL_SECONDS = 0.25
_CHECK_SECONDS = 60
_LONGEST_PAUSE_SECONDS = 5


class Archiver:
    def __init__(self, address: Address, archive: Archive, after_seconds: float, lease_seconds: float) -> None:
        store = Store(address, patience=0, archive=archive)
        self._chores = Chores(store.connection, archive, after_seconds, claim_seconds=3 * lease_seconds)
        self._pause = min(lease_seconds / 2, _LONGEST_PAUSE_SECONDS)
        self._under_way: set[asyncio.Task[None]] = set()
        self._check_at = self._log_at = self._resume_at = 0.0

    async def run(self) -> None:
        while True:
            more = False
            try:
                more = await self._begin_chores()
            except ArchiveError as error:
                await self._report(str(error))
            except SquadError:
                pass  # Redis is away, which the turns report.
            if len(self._under_way) >= _AT_ONCE:
                await asyncio.wait(self._under_way, timeout=self._pause, return_when=asyncio.FIRST_COMPLETED)
            elif not more:
                await asyncio.sleep(_INTERVAL_SECONDS)

    async def _begin_chores(self) -> bool:
        if time.monotonic() < self._resume_at:
            return False
        if time.monotonic() >= self._check_at:
            await self._chores.check()
            await self._chores.note(None)
            self._check_at = time.monotonic() + _CHECK_SECONDS
        chores, more = await self._chores.take(_AT_ONCE - len(self._under_way))
        for chore in chores:
            self._under_way.add(task := asyncio.create_task(self._do(chore)))
            task.add_done_callback(self._under_way.discard)
        return more

    async def _do(self, chore: Chore) -> None:
        try:
            # A disk may have been unmounted since, and then its folder is not the archive.
            await self._chores.check()
            await self._chores.do(chore)
        except SquadError as error:
            await self._report(str(error))
        except Exception as error:
            log.exception("The archive's chore '%s' failed", chore["name"])
            await self._report(f"The chore '{chore['name']}' met a {type(error).__name__}. See the workers' logs.")

    async def _report(self, problem: str) -> None:
        self._check_at, self._resume_at = 0, time.monotonic() + self._pause
        if time.monotonic() >= self._log_at:
            self._log_at = time.monotonic() + _CHECK_SECONDS
            log.warning("Archiving is held up. %s", problem)
        with suppress(SquadError):
            await self._chores.note(problem)
