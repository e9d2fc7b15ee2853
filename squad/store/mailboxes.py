"""Steers on their way to outside parents."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from squad.models import Report
from squad.store.connection import Connection
from squad.store.decoding import to_report
from squad.store.scripts import channel


class StoredSteer(NamedTuple):
    id: str
    text: str
    report: Report


class Mailboxes:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def receive(self, mailbox: str, count: int, timeout: float | None) -> list[StoredSteer]:
        """The oldest unacknowledged steers, once there are any; or none, if none is to come."""

        async def arrived() -> list[StoredSteer] | None:
            result, stored = await self._connection.run("steers", mailbox=mailbox, count=count)
            steers = [StoredSteer(s["id"], s["text"], to_report(s["report"])) for s in map(json.loads, stored)]
            return steers if steers or not result["coming"] else None

        return await self._connection.watch(channel("steers", mailbox), arrived, timeout)

    async def outstanding(self, mailbox: str) -> int:
        """How many steers are unacknowledged or still to come."""
        result, _ = await self._connection.run("steers", mailbox=mailbox, count=0)
        return int(result["coming"] + result["held"])

    async def acknowledge(self, steers: Sequence[str]) -> None:
        await self._connection.run("acknowledge", steers=steers)
