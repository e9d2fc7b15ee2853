"""Reads a session's events out of its tree's log, past ones and then live ones."""

from collections.abc import AsyncIterator

from squad.events import Event, SessionCreated
from squad.store.connection import Connection, Outcome
from squad.store.decoding import to_event
from squad.store.scripts import channel

_PAGE = 500


async def read_events(
    connection: Connection, session: str, root: str, *, after: int, descendants: bool, follow: bool
) -> AsyncIterator[Event]:
    """An event's id is its place in the log, counted from 1."""
    wanted = {session}
    is_whole_tree = descendants and session == root
    # A branch's members are only known from the start of the log.
    position = 0 if descendants and not is_whole_tree else after

    async def news() -> Outcome | None:
        page = await connection.run("events", session=session, offset=position, count=_PAGE)
        return page if page.raw or page.result["settled"] or not follow else None

    while True:
        result, page = await connection.watch(channel("events", root), news, None)
        for stored in page:
            position += 1
            event = to_event(position, stored)
            if descendants and isinstance(event, SessionCreated) and event.parent in wanted:
                wanted.add(event.session_id)
            if position > after and (is_whole_tree or event.session_id in wanted):
                yield event
        if len(page) < _PAGE and (result["settled"] or not follow):
            return
