import sys

import click

from squad.cli import ask_view, flags
from squad.cli.connect import connect
from squad.cli.output import say, show_json
from squad.client import ask_text
from squad.client.async_client import AsyncSquad
from squad.core.asks import Ask


@click.command()
@click.argument("id", required=False)
@flags.as_json
@flags.asynchronous
async def asks(id: str | None, as_json: bool) -> None:
    """Show the approvals and questions that wait for a person.

    With an ID, only those of that conversation, or of that session and its subagents.
    """
    async with connect() as squad:
        found = await squad.asks(everywhere=True) if id is None else await _asks_of(squad, id)
        if as_json:
            show_json(found)
            return
        if not found:
            say("Nothing waits for a person.")
        for ask in found:
            report = await (await squad.subagent(ask.session_id)).get()
            ask_view.draw(ask, f"{report.label}, session {report.id}", sys.stdout)
            print(ask_view.how_to_answer(ask), flush=True)


async def _asks_of(squad: AsyncSquad, id: str) -> list[Ask]:
    if await squad.conversation_of(id) != id:
        return (await (await squad.subagent(id)).get()).asks
    async with squad.join(id) as joined:
        return await joined.asks()


@click.command()
@click.argument("ask")
@click.option("--always", is_flag=True, help="Also approve the same request for the rest of that session's tree.")
@flags.asynchronous
async def approve(ask: str, always: bool) -> None:
    """Let a call that waits for approval run, once.

    ASK is an id from `squad asks`.
    """
    async with connect() as squad:
        await squad.approve(ask, always=always)
    say("Approved.")


@click.command()
@click.argument("ask")
@click.argument("reason", default="")
@flags.asynchronous
async def deny(ask: str, reason: str) -> None:
    """Refuse a call, or decline a question.

    ASK is an id from `squad asks`. The agent reads the REASON, and goes on.
    """
    async with connect() as squad:
        await squad.deny(ask, reason)
    say("Denied.")


@click.command()
@click.argument("ask")
@click.argument("text")
def answer(ask: str, text: str) -> None:
    """Answer an agent's question.

    ASK is an id from `squad asks`. TEXT may be an option's number, and - is read from standard input.
    """
    _answer(ask, flags.text_or_stdin("answer", text))


@flags.asynchronous
async def _answer(id: str, text: str) -> None:
    async with connect() as squad:
        ask = next((each for each in await squad.asks(everywhere=True) if each.id == id), None)
        await squad.answer(id, ask_text.chosen(ask, text) if ask else text)
    say("Answered.")
