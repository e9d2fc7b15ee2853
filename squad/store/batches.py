"""What `map` needs beyond single sessions."""

import asyncio
import time
from collections.abc import Collection
from contextlib import ExitStack
from itertools import islice

from squad.core.errors import SettingsError, StoreUnavailableError
from squad.core.reports import Budget, Report
from squad.store.admission import stored_limits
from squad.store.connection import Connection
from squad.store.conversations import Terms
from squad.store.notifications import Bell
from squad.store.reports import load_report, load_reports
from squad.store.scripts import channel

_POLL_SECONDS = 5
_PAGE = 200
# In a busy batch more endings follow at once, and handling them together costs much less.
_GATHER_SECONDS = 0.01


async def open_batch(connection: Connection, terms: Terms, key: str | None, scope: str, budget: Budget | None) -> str:
    """Returns its conversation."""
    retry, limits = key and {"key": key}, budget and stored_limits(budget)
    result, _ = await connection.run("open_batch", conversation=terms.stored(), retry=retry, scope=scope, limits=limits)
    return str(result["conversation"])


async def begun_with(connection: Connection, key: str) -> tuple[Report, str] | None:
    """The session that was started with that idempotency key, and the key's fingerprint."""
    result, _ = await connection.run("keyed", retry={"key": key})
    return (await load_report(connection, result["report"]), result["fingerprint"]) if "report" in result else None


class Endings:
    """Hears of a conversation's sessions as they settle, on one subscription however many there are."""

    def __init__(self, connection: Connection, conversation: str) -> None:
        self._connection, self._bell = connection, Bell()
        self._hinted: set[str] = set()
        self._check_all_at = 0.0
        self._subscription = ExitStack()
        self._subscription.enter_context(connection.notifications.listen(channel("endings", conversation), self._hear))

    async def among(self, sessions: Collection[str], *, wait: bool) -> list[Report]:
        while True:
            if time.monotonic() >= self._check_all_at:
                self._hinted.update(sessions)
                self._check_all_at = time.monotonic() + _POLL_SECONDS
            self._hinted = {session for session in self._hinted if session in sessions}
            if reports := await self._check_some():
                return reports
            if not self._hinted:
                if not wait:
                    return []
                self._connection.check_hope()
                if not await self._bell.wait(self._check_all_at - time.monotonic()):
                    await self._connection.obstacle()
                await asyncio.sleep(_GATHER_SECONDS)

    def close(self) -> None:
        self._subscription.close()

    async def _check_some(self) -> list[Report]:
        page = list(islice(self._hinted, _PAGE))
        if not page:
            return []
        self._hinted.difference_update(page)
        try:
            result, _ = await self._connection.run("settled", sessions=page)
            reports = await load_reports(self._connection, result["reports"])
        except (StoreUnavailableError, SettingsError) as error:
            self._connection.keep_waiting(error)
            return []
        self._hinted.update(page[result["looked_at"] :])
        return sorted(reports, key=lambda report: report.finished_at or report.created_at)

    def _hear(self, session: bytes | None) -> None:
        if session is None:
            self._check_all_at = 0
        else:
            self._hinted.add(session.decode())
        self._bell()
