"""The leases that this worker holds. Turns use them on the main loop; the heartbeat renews them from its thread."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from squad.store.refusals import LeaseLostError
from squad.store.turns import new_lease


class Holding:
    """One claim on one session."""

    def __init__(self, session: str, leases: "Leases", task: str = "") -> None:
        self.lease = new_lease(session, task)
        self.is_claimed = False
        self.is_lost = False
        self._leases = leases
        self._loop = asyncio.get_running_loop()
        self._work: asyncio.Task[Any] | None = None

    def attach(self, work: asyncio.Task[Any]) -> None:
        self._work = work
        self.is_claimed = True

    def interrupt(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._cancel_once)

    def guard(self) -> None:
        """The last check before a side effect, which Redis cannot fence."""
        if self.is_lost or not self._leases.are_fresh:
            raise LeaseLostError

    async def renewed(self) -> None:
        """After an outage, wait for the heartbeat's verdict instead of giving the turn up."""
        while not self.is_lost and not self._leases.are_fresh:
            await asyncio.sleep(0.05)

    def _cancel_once(self) -> None:
        # A second cancellation would cut short the killing of its commands.
        work, self._work = self._work, None
        if work:
            work.cancel()


class Leases:
    def __init__(self) -> None:
        self._holdings: dict[str, Holding] = {}
        self.fresh_until = 0.0
        """A `time.monotonic()` before which no other worker can have taken any of them."""
        self.is_draining = False
        self.ended = 0
        """How many have been let go."""

    @property
    def are_fresh(self) -> bool:
        return time.monotonic() < self.fresh_until

    @contextmanager
    def hold(self, session: str, task: str) -> Iterator[Holding]:
        """Listed before the claim is sent, so that it is renewed even if a busy loop reads the reply late."""
        holding = Holding(session, self, task)
        self._holdings[holding.lease["token"]] = holding
        try:
            yield holding
        finally:
            del self._holdings[holding.lease["token"]]
            self.ended += 1

    def snapshot(self) -> dict[str, Holding]:
        return self._holdings.copy()
