from collections.abc import Iterator
from typing import Any

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.output import one_line, show, show_content, show_json
from squad.cli.progress import event_line
from squad.cli.steps import Steps
from squad.cli.tree import Tree


@click.command()
@click.argument("id")
@click.option("--follow", "-f", is_flag=True, help="Go on until the session settles.")
@click.option("--transcript", is_flag=True, help="Print the session's own messages in full instead.")
@flags.as_json
@flags.asynchronous
async def logs(id: str, follow: bool, transcript: bool, as_json: bool) -> None:
    """Print what a session and its subagents did, with the number of each step."""
    if follow and transcript:
        raise click.UsageError("Choose either --follow or --transcript.", click.get_current_context())
    async with connect() as squad:
        subagent = await squad.subagent(id)
        if transcript and as_json:
            show_json(await subagent.transcript())
        elif transcript:
            show_content("\n\n".join("\n".join(_parts(message)) for message in await subagent.transcript()))
        else:
            tree, steps = Tree(), Steps()
            async for event in subagent.events(descendants=True, follow=follow):
                if as_json:
                    show_json(event, indent=None)
                else:
                    column = f"step {step}" if (step := steps.of(event)) else ""
                    time, _, rest = one_line(event_line(tree.apply(event), event)).partition(" ")
                    show(f"{time} {column:<7} {rest}")


def _parts(message: dict[str, Any]) -> Iterator[str]:
    yield f"--- {message['role']}"
    if content := message.get("content"):
        yield content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    for call in message.get("tool_calls") or ():
        yield f"-> {call['function']['name']} {call['function']['arguments']}"
