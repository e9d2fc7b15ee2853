import click

from squad.cli import flags, phrases
from squad.cli.connect import connect
from squad.cli.output import say, show_json


@click.command()
@click.argument("id")
@flags.as_json
@flags.asynchronous
async def cancel(id: str, as_json: bool) -> None:
    """Stop a session and its subagents, or a conversation."""
    async with connect() as squad, squad.join(await squad.conversation_of(id)) as joined:
        reports = await joined.cancel(None if id == joined.conversation else id)
    if as_json:
        show_json(reports)
    if not reports:
        say(f"Nothing to cancel: {id} has already settled.")
    for report in reports:
        state = report.status if report.settled else "cancelled, but its worker has not let go of it yet"
        say(f"Session {report.id} ({report.label}) is {state}.")


@click.command()
@click.argument("id")
@flags.asynchronous
async def rm(id: str) -> None:
    """Delete a settled conversation and all that it stored.

    ID is the conversation's, or that of any session in it.
    """
    async with connect() as squad, squad.join(await squad.conversation_of(id)) as joined:
        sessions, handoffs = len(await joined.subagents(patches=False)), len(await joined.handoffs())
        await joined.delete()
    held = f"{phrases.count(sessions, 'session')} and {phrases.count(handoffs, 'handoff')}"
    say(f"Deleted conversation {joined.conversation}, with {held}.")
