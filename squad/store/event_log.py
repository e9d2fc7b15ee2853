"""Reads a session's events out of its tree's log, past ones and then live ones."""

import json
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from squad.events import Event, SessionCreated, TextDelta
from squad.store.codec import to_event
from squad.store.connection import Connection, Outcome
from squad.store.packing import unpack
from squad.store.scripts import channel


async def latest_events(connection: Connection, sessions: Sequence[str]) -> dict[str, Event]:
    """Other than text. A session is left out if it is unknown, or its tree has logged a great deal since."""
    events: list[Event | None] = []
    while sessions:
        result, stored = await connection.run("latest_events", sessions=sessions)
        events += map(to_event, result["places"], map(json.loads, stored))
        sessions = result["left"]
    return {event.session_id: event for event in events if event}


@dataclass(frozen=True)
class EventReader:
    """An event's id is its place in the log, counted from 1. Text that is filled in lies half-way between two."""

    connection: Connection
    session: str
    root: str
    after: float
    descendants: bool
    follow: bool
    text: bool
    is_passive: bool = False
    """If so, it gets text as it is written only where somebody else has asked for that."""

    async def read(self) -> AsyncIterator[Event]:
        if self.text and self.follow and not self.is_passive:
            await self.connection.run("want_text", session=self.session, descendants=self.descendants)
        wanted = {self.session}
        is_whole_tree = self.descendants and self.session == self.root
        # A branch's members are only known from the start of the log.
        async for place, stored in self._log(0 if self.descendants and not is_whole_tree else int(self.after)):
            fields = json.loads(stored)
            event = to_event(place, fields)
            if event is None:
                continue
            if self.descendants and isinstance(event, SessionCreated) and event.parent in wanted:
                wanted.add(event.session_id)
            if place <= self.after or not (is_whole_tree or event.session_id in wanted):
                continue
            if self.text and "unstreamed" in fields and place - 0.5 > self.after:
                yield await self._whole_text(event, place, fields["unstreamed"])
            if self.text or not isinstance(event, TextDelta):
                yield event

    async def _log(self, place: int) -> AsyncIterator[tuple[int, bytes]]:
        async def news() -> Outcome | None:
            page = await self.connection.run("events", session=self.session, offset=place)
            return page if page.raw or page.result["settled"] or not self.follow else None

        while True:
            result, page = await self.connection.watch(channel("events", self.root), news, None)
            for stored in page:
                place += 1
                yield place, stored
            if not result["more"] and (result["settled"] or not self.follow):
                return

    async def _whole_text(self, reply: Event, place: int, position: int) -> TextDelta:
        """For a reply that began before anyone asked for text."""
        _, (message,) = await self.connection.run("read_message", session=reply.session_id, position=position)
        text = unpack(message)["content"]
        return TextDelta(id=str(place - 0.5), session_id=reply.session_id, at=reply.at, offset=0, text=text)
