from contextlib import ExitStack
from typing import Any

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.output import say
from squad.config.settings import Settings
from squad.servers.mcp_conversation import free_conversation


@click.command()
@flags.client
@click.option(
    "--max-wait",
    type=click.FloatRange(0.5, 3600),
    metavar="SECONDS",
    help="The longest that wait_subagents takes. Keep it under the host's timeout. Default: 50.",
)
@flags.asynchronous
async def mcp(max_wait: float | None, **given: Any) -> None:
    """Serve squad's tools to an MCP host, over stdio."""
    # Here, because `squad --help` loads this module, and the SDK is slow to import.
    from squad.servers.mcp import serve

    with ExitStack() as held:
        if given["conversation"] is None:
            async with connect(**given) as anonymous:
                given["conversation"] = held.enter_context(free_conversation(anonymous.cwd, Settings.load().home))
        async with connect(**given) as squad:
            say(f"Serving MCP on stdio, in conversation {squad.conversation}")
            await serve(squad, max_wait)
