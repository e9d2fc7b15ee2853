import signal
from typing import Any

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.output import say


@click.command()
@flags.together(flags.client, flags.asynchronous)
async def mcp(**given: Any) -> None:
    """Serve squad's tools to an MCP host, over stdio."""
    # Here, because `squad --help` loads this module, and the SDK is slow to import.
    from squad.servers.mcp import serve

    # Nothing can interrupt the SDK's read of standard input, and this process holds nothing that needs saving.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    async with connect(**given) as squad:
        say(f"Serving MCP on stdio, in conversation {squad.conversation}")
        await serve(squad)
