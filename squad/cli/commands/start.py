import sys
from contextlib import AbstractAsyncContextManager
from typing import Any

import click

from squad.cli import flags
from squad.cli.changes import tell_changes
from squad.cli.connect import connect
from squad.cli.consent import confirm_unsandboxed
from squad.cli.follow import conclude
from squad.cli.launch import interruptible, launch, run_to_the_end
from squad.cli.output import Exit, can_prompt, say, show, show_json
from squad.client.async_client import AsyncSquad


def _connect(given: dict[str, Any]) -> AbstractAsyncContextManager[AsyncSquad]:
    """Takes the client's options out of `given`, which leaves the session's."""
    return connect(**{name: given.pop(name) for name in ("model", "cwd", "no_project_files", "conversation")})


@click.command()
@click.argument("task")
@click.option("--preset", metavar="NAME", default="lead", show_default=True, help="The kind of agent.")
@flags.together(flags.client, flags.session, flags.as_json)
def run(task: str, as_json: bool, **given: Any) -> Exit:
    """Run a task, show its progress and print the answer.

    A TASK of - is read from standard input. Ctrl-C cancels the agent and its subagents. On a terminal, their
    approvals and questions are put to you.
    """
    return _run(flags.text_or_stdin("task", task), as_json, given)


@flags.asynchronous
async def _run(task: str, as_json: bool, given: dict[str, Any]) -> Exit:
    async with _connect(given) as squad:
        if can_prompt(sys.stderr):
            given.setdefault("asks", True)
        await confirm_unsandboxed(squad, given["preset"], given)
        report = await run_to_the_end(squad, task, **given)
        status = conclude(report, as_json=as_json)
        await tell_changes(squad, report.id)
    return status


@click.command()
@click.argument("task")
@click.option("--preset", metavar="NAME", help="The kind of agent. Default: phantom, or SQUAD_DEFAULT_PRESET.")
@flags.together(flags.client, flags.session, flags.as_json)
def start(task: str, as_json: bool, **given: Any) -> Exit:
    """Start a task in the background and print its id.

    A TASK of - is read from standard input.
    """
    return _start(flags.text_or_stdin("task", task), as_json, given)


@flags.asynchronous
async def _start(task: str, as_json: bool, given: dict[str, Any]) -> Exit:
    async with _connect(given) as squad, interruptible() as interrupted:
        subagent = await launch(squad, task, **given)
        if interrupted.is_set():
            await subagent.cancel()
            say(f"Session {subagent.id} is {(await subagent.wait()).status}.")
            return Exit.FAILED
        if as_json:
            show_json(await subagent.get())
        else:
            show(subagent.id)
    return Exit.OK
