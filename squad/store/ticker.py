"""Stores the text of all the replies that a worker is streaming to watchers, with one timer and one script."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from squad.core.errors import SquadError
from squad.store.connection import Connection

_TICK_SECONDS = 0.1


class Draft:
    """A reply that is still being written."""

    def __init__(self, lease: Mapping[str, object]) -> None:
        self.lease = lease
        self.pieces: list[str] = []
        self.taken = 0

    def take(self) -> dict[str, Any] | None:
        """The text since the last time, as an event."""
        text, offset = "".join(self.pieces), self.taken
        self.pieces.clear()
        self.taken += len(text)
        return {"type": "text", "offset": offset, "text": text} if text else None


class Ticker:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._drafts: set[Draft] = set()
        self._writing = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None

    def add(self, draft: Draft) -> None:
        self._drafts.add(draft)
        if self._task is None:
            self._task = asyncio.create_task(self._run())

    async def remove(self, draft: Draft) -> None:
        """Returns once what was taken from it is stored, so that the turn's next event comes after that."""
        self._drafts.discard(draft)
        if draft.taken:
            async with self._writing:
                pass

    async def _run(self) -> None:
        try:
            while self._drafts:
                await asyncio.sleep(_TICK_SECONDS)
                async with self._writing:
                    await self._write()
        finally:
            self._task = None

    async def _write(self) -> None:
        if pieces := [{"lease": draft.lease, "event": event} for draft in self._drafts if (event := draft.take())]:
            with suppress(SquadError):  # Each turn's next write meets the same refusal, and reports it.
                await self._connection.run("show_text", pieces=pieces)
