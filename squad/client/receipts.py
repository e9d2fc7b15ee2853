"""Hands each steer to one of an outside parent's waits, and acknowledges it once it has surely arrived."""

from collections.abc import Awaitable, Callable, Hashable
from contextlib import suppress
from functools import partial

from squad.store.mailboxes import Mailboxes, StoredSteer

BATCH = 50

FirstThatFit = Callable[[list[StoredSteer]], list[StoredSteer]]
Delivery = Callable[[Mailboxes, str, float, FirstThatFit], Awaitable[tuple[list[StoredSteer], int]]]
"""One wait on a mailbox, for so many seconds. It returns its steers, and how many more will come."""


class Receipts:
    """For a parent that one process serves. By waiting again, it shows that it got what earlier waits returned."""

    def __init__(self) -> None:
        self._returned: dict[str, Hashable] = {}
        """Which wait returned each steer that is not acknowledged yet."""
        self._acknowledgements = 0

    @property
    def returned(self) -> list[str]:
        return list(self._returned)

    def delivery(self, wait: Hashable) -> Delivery:
        """Call it as the wait is asked for: that says nothing of what other waits return later."""
        return partial(self._deliver, wait, dict(self._returned))

    def forget(self, wait: Hashable) -> None:
        """That wait's answer never reached the parent, so its steers must come again."""
        self._returned = {id: by for id, by in self._returned.items() if by != wait}

    async def _deliver(
        self,
        wait: Hashable,
        earlier: dict[str, Hashable],
        mailboxes: Mailboxes,
        mailbox: str,
        seconds: float,
        fitting: FirstThatFit,
    ) -> tuple[list[StoredSteer], int]:
        if arrived := [id for id, by in earlier.items() if self._returned.get(id) == by]:
            await mailboxes.acknowledge(arrived)
            self._acknowledgements += 1
        for id in arrived:
            self._returned.pop(id, None)

        async def unreturned() -> tuple[list[StoredSteer], int]:
            while True:
                before = self._acknowledgements
                held, more = await mailboxes.peek(mailbox, BATCH + len(self._returned), patches=False)
                # Otherwise the answer may hold steers that other waits have since returned and acknowledged.
                if self._acknowledgements == before:
                    return [each for each in held if each.id not in self._returned], more

        async def take() -> tuple[list[StoredSteer], int] | None:
            held, more = await unreturned()
            # Nothing may be awaited after this, or another wait could acknowledge what this one never returns.
            steers = fitting(held[:BATCH])
            self._returned |= {steer.id: wait for steer in steers}
            return (steers, more + len(held) - len(steers)) if steers or not more else None

        with suppress(TimeoutError):
            return await mailboxes.watch(mailbox, take, seconds)
        held, more = await unreturned()
        return [], len(held) + more
