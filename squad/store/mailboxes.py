"""Steers on their way to outside parents. Any reader sees a conversation's; an inbox lends each to one reader."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any, NamedTuple, TypeVar

from squad.core.errors import StoreError
from squad.core.reports import Report
from squad.store.codec import to_report
from squad.store.connection import Connection
from squad.store.conversations import Terms
from squad.store.reports import add_patches
from squad.store.scripts import channel

T = TypeVar("T")


class StoredSteer(NamedTuple):
    id: str
    text: str
    report: Report


def inbox_mailbox(inbox: str) -> str:
    return f"inbox:{inbox}"


def _decoded(stored: bytes) -> dict[str, Any]:
    """lua/shared/reports.lua describes what is stored."""
    head, *parts = (part.decode() for part in stored.split(b"\xff"))
    steer: dict[str, Any] = json.loads(head)
    steer["report"].update(zip(parts[::2], parts[1::2], strict=True))
    return steer


def _to_steer(steer: dict[str, Any]) -> StoredSteer:
    return StoredSteer(steer["id"], steer["text"], to_report(steer["report"]))


def _without_patches(stored: Sequence[bytes]) -> list[StoredSteer]:
    return [_to_steer(_decoded(each)) for each in stored]


class Mailboxes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def receive(
        self, mailbox: str, count: int, timeout: float | None, *, follow: bool = False
    ) -> list[StoredSteer]:
        """The oldest unacknowledged steers, once there are any; or, unless `follow`, none if none is to come."""
        return await self._await_steers("steers", mailbox, timeout, follow, count=count)

    async def take(
        self, mailbox: str, timeout: float | None, *, follow: bool, loan_seconds: float
    ) -> list[StoredSteer]:
        """One steer, which nobody else gets for `loan_seconds`."""
        return await self._await_steers("take_steer", mailbox, timeout, follow, loan_ms=round(loan_seconds * 1000))

    @asynccontextmanager
    async def borrow(
        self, mailbox: str, timeout: float | None, *, follow: bool, loan_seconds: float
    ) -> AsyncIterator[list[StoredSteer]]:
        """One steer, which nobody else gets until the block ends or this process falls silent."""
        steers = await self.take(mailbox, timeout, follow=follow, loan_seconds=loan_seconds)
        if not steers:
            yield steers
            return
        renewing = asyncio.create_task(self._renew(mailbox, steers[0].id, loan_seconds))
        try:
            yield steers
        except BaseException:
            renewing.cancel()
            await self._extend(mailbox, steers[0].id, 0)
            raise
        finally:
            renewing.cancel()

    async def peek(self, mailbox: str, count: int, *, patches: bool = True) -> tuple[list[StoredSteer], int]:
        """The oldest unacknowledged steers, and how many others are held or still to come."""
        result, stored = await self._connection.run("steers", mailbox=mailbox, count=count)
        total = int(result["coming"] + result["held"])
        while result["unread"]:
            result, page = await self._connection.run("steers", mailbox=mailbox, unread=result["unread"])
            stored += page
        return await self._load(stored) if patches else _without_patches(stored), total - len(stored)

    async def watch(self, mailbox: str, check: Callable[[], Awaitable[T | None]], timeout: float | None) -> T:
        """Call `check` now, and whenever the mailbox may have changed, until it returns something."""
        return await self._connection.watch(channel("steers", mailbox), check, timeout)

    async def acknowledge(self, steers: Sequence[str]) -> None:
        await self._connection.run("acknowledge", steers=steers)

    async def lend(self, mailbox: str, wait: str, count: int, seconds: float) -> tuple[list[StoredSteer], int] | None:
        """The oldest steers that no other wait has, and how many more are held or to come. None once cancelled.

        Their reports have no patches.
        """
        loan = {"count": count, "loan_ms": round(seconds * 1000)}
        result, stored = await self._connection.run("lend_steers", mailbox=mailbox, wait=wait, **loan)
        return None if result.get("cancelled") else (_without_patches(stored), int(result["others"]))

    async def end_wait(self, mailbox: str, wait: str, sent: Sequence[str], *, is_final: bool) -> None:
        """The steers that it `sent` do not come again, unless it can still be cancelled. The rest go back."""
        await self._connection.run("end_wait", mailbox=mailbox, wait=wait, sent=sent, is_final=is_final)

    async def cancel_wait(self, terms: Terms, wait: str, *, take_back: bool) -> None:
        """It is lent nothing more. With `take_back`, all that it has or has sent comes again."""
        whose = {"conversation": terms.id, "mailbox": terms.mailbox}
        await self._connection.run("cancel_wait", wait=wait, take_back=take_back, **whose)

    async def _await_steers(
        self, script: str, mailbox: str, timeout: float | None, follow: bool, **arguments: int
    ) -> list[StoredSteer]:
        async def arrived() -> list[bytes] | None:
            result, stored = await self._connection.run(script, mailbox=mailbox, **arguments)
            return stored if stored or not (follow or result["coming"]) else None

        async def load(stored: list[bytes]) -> tuple[list[StoredSteer], bool]:
            return await self._load(stored), not stored

        while True:
            steers, is_over = await self._connection.watch_and_load(channel("steers", mailbox), arrived, load, timeout)
            if steers or is_over:
                return steers

    async def _load(self, stored: Sequence[bytes]) -> list[StoredSteer]:
        """Leaves out those whose conversation has been deleted meanwhile."""
        steers = [_decoded(each) for each in stored]
        deleted = await add_patches(self._connection, [steer["report"] for steer in steers])
        return [_to_steer(steer) for steer in steers if steer["report"]["conversation"] not in deleted]

    async def _renew(self, mailbox: str, steer: str, seconds: float) -> None:
        while True:
            await asyncio.sleep(seconds / 4)
            await self._extend(mailbox, steer, seconds)

    async def _extend(self, mailbox: str, steer: str, seconds: float) -> None:
        # At worst the loan runs out, and the steer is delivered again.
        with suppress(StoreError):
            await self._connection.run("extend_loan", mailbox=mailbox, steer=steer, loan_ms=round(seconds * 1000))
