import sys
from typing import Any

import click
from click.core import ParameterSource

from squad.cli import flags
from squad.cli.chat.feed import Feed
from squad.cli.chat.lead import Chat
from squad.cli.connect import connect
from squad.cli.consent import confirm_unsandboxed
from squad.cli.output import Exit, can_prompt, can_redraw, say
from squad.client.async_client import AsyncSquad
from squad.core.reports import Report


@click.command()
@click.argument("id", required=False)
@click.option("--preset", metavar="NAME", default="lead", show_default=True, help="The kind of agent.")
@flags.together(flags.client, flags.session_without_key, flags.asynchronous)
async def chat(id: str | None, conversation: str | None, **given: Any) -> Exit:
    """Talk to a lead while its subagents work.

    ID resumes a session, or a conversation's latest lead. Ctrl-C cancels the turn. Ctrl-D or /exit leaves, and the
    work goes on. /help lists the keys. Piped lines are sent one by one, each after the answer to the last.
    """
    resumed = None
    if id is not None:
        async with connect() as squad:
            conversation = await squad.conversation_of(id)
            resumed = await _session_to_resume(squad, id, conversation, given["preset"])
    if resumed:
        _refuse_options()
    client = {name: given.pop(name) for name in ("model", "cwd", "no_project_files")}
    async with connect(conversation=conversation, **client) as squad:
        if can_prompt(sys.stdout) and not resumed:
            given.setdefault("asks", True)
        await confirm_unsandboxed(squad, await _preset_to_ask_about(squad, resumed, given["preset"]), given)
        if resumed:
            say(f"Session {resumed.id} in conversation {resumed.conversation}")
        return await _converse(Chat(squad, Feed(await squad.subagent(resumed.id)) if resumed else None, given))


async def _session_to_resume(squad: AsyncSquad, id: str, conversation: str, preset: str) -> Report | None:
    if id != conversation:
        return await (await squad.subagent(id)).get()
    async with squad.join(conversation) as joined:
        newest_first = reversed(await joined.subagents(patches=False))
    return next((report for report in newest_first if report.parent is None and report.preset == preset), None)


def _refuse_options() -> None:
    context = click.get_current_context()
    for option in context.command.params:
        is_given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if is_given and option.name not in ("id", "preset", "conversation"):
            remedy = "Leave it out, or start a new lead with --conversation."
            raise click.UsageError(f"{option.opts[0]} cannot change a session that exists. {remedy}", context)


async def _preset_to_ask_about(squad: AsyncSquad, resumed: Report | None, preset: str) -> str:
    if not resumed:
        return preset
    # Another project's preset is unknown here. Take it for a lead, whose subagents can run commands.
    return resumed.preset if any(each.name == resumed.preset for each in await squad.presets()) else "lead"


async def _converse(chat: Chat) -> Exit:
    # Here, because `squad --help` loads this module, and prompt_toolkit is slow to import.
    if sys.stdin.isatty() and can_redraw(sys.stdout):
        from squad.cli.chat.prompt import converse
    else:
        from squad.cli.chat.pipe import converse
    try:
        return await converse(chat)
    finally:
        chat.say_how_to_resume()
