"""Renews the worker's leases in one batch, on a thread of its own, so that a busy loop never costs one."""

import logging
import time
from collections.abc import Callable

from squad.core.errors import SquadError
from squad.store.notifications import Bell
from squad.store.scripts import channel
from squad.store.store import Store
from squad_workers.runtime.home_watch import HomeWatch
from squad_workers.turn.services import Services

# The rest of a lease is the watchdog's time to kill commands before another worker may begin.
_TRUSTED_PART = 0.8

log = logging.getLogger(__name__)


class Heartbeat:
    def __init__(
        self, store: Store, services: Services, queues: Callable[[], tuple[str, ...]], home: HomeWatch
    ) -> None:
        self._store, self._queues, self._home = store, queues, home
        self._info, self._leases, self._runner = services.info, services.leases, services.runner
        self._seconds = services.lease_seconds
        self._trouble: str | None = None

    async def run(self) -> None:
        # A cancel rings the bell, and the renewal's reply says which turns it was for.
        bell = Bell()
        with self._store.connection.notifications.listen(channel("stop", self._info.id), bell):
            while True:
                try:
                    await self._beat()
                    self._note_contact(None)
                except SquadError as error:
                    self._note_contact(error)
                await bell.wait(min(self._seconds / 5, 0.2 if self._trouble else 1))

    async def _beat(self) -> None:
        holdings = self._leases.snapshot()
        claimed = {token for token, holding in holdings.items() if holding.is_claimed}
        draining = self._leases.is_draining
        queues = () if draining else self._queues()
        info = self._info.model_copy(update={"queues": queues, "draining": draining, "problem": self._home.problem})
        sent = time.monotonic()
        renewal = await self._store.fleet.heartbeat(info, [held.lease for held in holdings.values()], self._seconds)
        # Mark the lost ones first, or the new deadline would let them act.
        for token in claimed.intersection(renewal.lost):
            holdings[token].is_lost = True
            holdings[token].interrupt()
        for token in renewal.stopped:
            holdings[token].interrupt()
        deadline = sent + self._seconds * _TRUSTED_PART
        self._runner.extend(deadline)
        self._leases.fresh_until = deadline

    def _note_contact(self, error: SquadError | None) -> None:
        trouble = str(error) if error else None
        if trouble and trouble != self._trouble:
            log.warning("Cannot renew leases, and will keep trying: %s", trouble)
        elif self._trouble and not trouble:
            log.info("Leases are being renewed again")
        self._trouble = trouble
