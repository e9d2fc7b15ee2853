"""Hands each steer to one of an outside parent's waits, where any of several processes may serve each wait."""

import secrets
from contextlib import suppress

from squad.client.receipts import BATCH, FirstThatFit
from squad.store.mailboxes import Mailboxes, StoredSteer


class Loan:
    """One wait's hold on its steers, which Redis keeps. If this process dies, the hold runs out and they come again."""

    def __init__(self, wait: str | None, seconds: float) -> None:
        """`wait` is the name by which the parent can cancel it, if it can."""
        self._wait, self._is_final = wait or secrets.token_hex(16), wait is None
        self._seconds = seconds
        self._lender: tuple[Mailboxes, str] | None = None
        self.steers: list[str] = []
        """Those that the wait returned."""

    async def deliver(
        self, mailboxes: Mailboxes, mailbox: str, seconds: float, fitting: FirstThatFit
    ) -> tuple[list[StoredSteer], int]:
        self._lender = mailboxes, mailbox

        async def take() -> tuple[list[StoredSteer], int] | None:
            if (lent := await mailboxes.lend(mailbox, self._wait, BATCH, self._seconds)) is None:
                raise TimeoutError
            held, more = lent
            steers = fitting(held)
            self.steers = [steer.id for steer in steers]
            return (steers, more + len(held) - len(steers)) if steers or not more else None

        with suppress(TimeoutError):
            return await mailboxes.watch(mailbox, take, seconds)
        _, running = await mailboxes.peek(mailbox, 0)
        return [], running

    async def end(self, *, was_sent: bool) -> None:
        sent, self.steers = self.steers if was_sent else [], []
        if self._lender:
            mailboxes, mailbox = self._lender
            await mailboxes.end_wait(mailbox, self._wait, sent, is_final=self._is_final)
