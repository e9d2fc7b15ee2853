"""Stops a conversation, or one tree in it, and sees it settle. It never starts a local worker."""

import time
from contextlib import suppress

from squad.client.producer import Producer
from squad.core.reports import Report
from squad.store.sessions import Sessions

_SETTLE_SECONDS = 10
_SWEEP_SECONDS = 0.5


async def cancel_and_settle(producer: Producer, root: str | None) -> list[Report]:
    sessions = (await producer.store()).sessions
    named = await sessions.of_conversation(producer.terms.id) if root is None else await _tops(sessions, root)
    live = [report.id for report in named if not report.settled]
    # Oldest first, so that no parent is woken by the end of its child.
    for session in live:
        await sessions.cancel(session)
    await _let_settle(producer, live)
    return [await sessions.get(session) for session in live]


async def _tops(sessions: Sessions, root: str) -> list[Report]:
    """The sessions to cancel so that all of `root`'s tree stops."""
    top = await sessions.get(root)
    if not top.settled:
        return [top]
    # A message may have set one of its subagents to work again.
    found: dict[str, Report] = {}
    for report in await sessions.of_conversation(top.conversation):
        if report.id == root or report.parent in found:
            found[report.id] = report
    return list(found.values())


async def _let_settle(producer: Producer, sessions: list[str]) -> None:
    store, deadline = await producer.store(), time.monotonic() + _SETTLE_SECONDS
    for session in sessions:
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                await store.sessions.wait(session, _SWEEP_SECONDS)
                break
            if producer.local:
                # After a reboot, no worker is there to notice that the session's own has died.
                await store.fleet.sweep(producer.lease_seconds)
