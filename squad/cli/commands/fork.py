from typing import Any

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.option_flags import optional
from squad.cli.output import say, show, show_json


@click.command()
@click.argument("id")
@click.argument("text", required=False)
@click.option("--step", type=int, metavar="N", help="Keep this many steps, as `squad logs` numbers them. Default: all.")
@optional("--preset", metavar="NAME", help="Go on with this preset's prompt and tools.")
@optional("--model", metavar="PROVIDER/ID", help="Go on with this model.")
@optional("--cwd", metavar="DIR", help="Go on in this directory, unless the session is isolated.")
@flags.together(flags.session, flags.as_json)
def fork(id: str, text: str | None, as_json: bool, **given: Any) -> None:
    """Begin a new session from a step of another, and print its id.

    TEXT is its first message; - reads that from standard input. Options that are left out stay as they were.
    """
    _fork(id, text and flags.text_or_stdin("text", text), as_json, given)


@flags.asynchronous
async def _fork(id: str, text: str | None, as_json: bool, given: dict[str, Any]) -> None:
    async with connect() as squad:
        subagent = await (await squad.subagent(id)).fork(text, **given)
        report = await subagent.get()
        say(f"Session {report.id} in conversation {report.conversation}")
        if as_json:
            show_json(report)
        else:
            show(report.id)
