import signal
from contextlib import ExitStack
from typing import Any, get_args

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.option_flags import Finite
from squad.cli.output import say
from squad.config.settings import Settings
from squad.core.scheduling import Priority
from squad.servers.mcp.conversation import free_conversation
from squad.servers.mcp.opening import Opening


@click.command()
@flags.client
@click.option(
    "--max-wait",
    type=Finite(0.5, 3600),
    metavar="SECONDS",
    help="The longest that wait_subagents takes. Keep it under the host's timeout. Default: 50.",
)
@click.option(
    "--priority",
    type=click.Choice(get_args(Priority)),
    default="normal",
    help="Whose turns go first when workers are busy. It applies to all the host's subagents.",
)
@flags.asynchronous
async def mcp(max_wait: float | None, priority: Priority, **given: Any) -> None:
    """Serve squad's tools to an MCP host, over stdio."""
    # Nothing can interrupt a read of standard input.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    opening = Opening()
    with ExitStack() as held:
        if given["conversation"] is None:
            async with connect(**given) as anonymous:
                free = free_conversation(anonymous.cwd, opening.host_name(), Settings.load().home)
                given["conversation"] = held.enter_context(free)
        async with connect(**given) as squad:
            say(f"Serving MCP on stdio, in conversation {squad.conversation}")
            host_name = opening.host_name()
            opening.answer(squad)
            # Only now, because the SDK is slow to import.
            from squad.servers.mcp.stdio import serve

            await serve(squad, opening, host_name, max_wait, priority)
