import time
from contextlib import suppress

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect, conversation_of, is_local, store_of
from squad.cli.output import say, show_json
from squad.client.async_client import AsyncSquad
from squad.config.settings import Settings
from squad.core.reports import Report

_SETTLE_SECONDS = 10
_SWEEP_SECONDS = 0.5


@click.command()
@click.argument("id")
@flags.as_json
@flags.asynchronous
async def cancel(id: str, as_json: bool) -> None:
    """Stop a session and its subagents, or a conversation."""
    async with connect() as squad:
        conversation, sessions = await conversation_of(squad, id), (await store_of(squad)).sessions
        named = await sessions.of_conversation(id) if id == conversation else [await sessions.get(id)]
        if id != conversation and named[0].settled:
            # A message may have set one of its subagents to work again.
            named = _subtree(id, await sessions.of_conversation(conversation))
        live = [report.id for report in named if not report.settled]
        # Oldest first, so that no parent is woken by the end of its child.
        for session in live:
            await sessions.cancel(session)
        await _let_settle(squad, live)
        reports = [await sessions.get(session) for session in live]
    if as_json:
        show_json(reports)
    if not reports:
        say(f"Nothing to cancel: {id} has already settled.")
    for report in reports:
        state = report.status if report.settled else "cancelled, but its worker has not let go of it yet"
        say(f"Session {report.id} ({report.label}) is {state}.")


def _subtree(root: str, oldest_first: list[Report]) -> list[Report]:
    found: dict[str, Report] = {}
    for report in oldest_first:
        if report.id == root or report.parent in found:
            found[report.id] = report
    return list(found.values())


async def _let_settle(squad: AsyncSquad, sessions: list[str]) -> None:
    store, deadline = await store_of(squad), time.monotonic() + _SETTLE_SECONDS
    for session in sessions:
        while time.monotonic() < deadline:
            with suppress(TimeoutError):
                await store.sessions.wait(session, _SWEEP_SECONDS)
                break
            if is_local(squad):
                # After a reboot, no worker is there to notice that the session's own has died.
                await store.fleet.sweep(Settings.load().lease_seconds)


@click.command()
@click.argument("id")
@flags.asynchronous
async def rm(id: str) -> None:
    """Delete a settled conversation and all that it stored.

    ID is the conversation's, or that of any session in it.
    """
    async with connect() as squad:
        conversation, store = await conversation_of(squad, id), await store_of(squad)
        sessions = len(await store.sessions.of_conversation(conversation))
        handoffs = len(await store.conversations.handoffs(conversation))
        await store.conversations.delete(conversation)
    held = f"{phrases.count(sessions, 'session')} and {phrases.count(handoffs, 'handoff')}"
    say(f"Deleted conversation {conversation}, with {held}.")
