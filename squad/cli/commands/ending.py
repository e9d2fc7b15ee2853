import time
from contextlib import suppress

import click

from squad.cli import options, wording
from squad.cli.connecting import connect, conversation_of, store_of
from squad.cli.output import say, show_json

_SETTLE_SECONDS = 10


@click.command()
@click.argument("id")
@options.as_json
@options.asynchronous
async def cancel(id: str, as_json: bool) -> None:
    """Stop a session and its subagents, or a conversation."""
    async with connect() as squad:
        conversation, sessions = await conversation_of(squad, id), (await store_of(squad)).sessions
        named = await sessions.of_conversation(id) if id == conversation else [await sessions.get(id)]
        live = [report.id for report in named if not report.settled]
        # Oldest first, so that no parent is woken by the end of its child.
        for session in live:
            await sessions.cancel(session)
        deadline = time.monotonic() + _SETTLE_SECONDS
        with suppress(TimeoutError):
            for session in live:
                await sessions.wait(session, deadline - time.monotonic())
        reports = [await sessions.get(session) for session in live]
    if as_json:
        show_json(reports)
    if not reports:
        say(f"Nothing to cancel: {id} has already settled.")
    for report in reports:
        state = report.status if report.settled else "cancelled, but its worker has not let go of it yet"
        say(f"Session {report.id} ({report.label}) is {state}.")


@click.command()
@click.argument("id")
@options.asynchronous
async def rm(id: str) -> None:
    """Delete a settled conversation and all that it stored.

    ID is the conversation's, or that of any session in it.
    """
    async with connect() as squad:
        conversation, store = await conversation_of(squad, id), await store_of(squad)
        sessions = len(await store.sessions.of_conversation(conversation))
        handoffs = len(await store.conversations.handoffs(conversation))
        await store.conversations.delete(conversation)
    held = f"{wording.count(sessions, 'session')} and {wording.count(handoffs, 'handoff')}"
    say(f"Deleted conversation {conversation}, with {held}.")
