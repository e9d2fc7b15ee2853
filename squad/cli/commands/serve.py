from typing import Any

import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.output import say

DEFAULT_ADDRESS, DEFAULT_PORT = "127.0.0.1", 8765


@click.command()
@click.option(
    "--address",
    default=DEFAULT_ADDRESS,
    metavar="A",
    help=f"Where to listen. Default: {DEFAULT_ADDRESS}. Beyond loopback it needs SQUAD_API_TOKEN.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=DEFAULT_PORT, metavar="N", help=f"Default: {DEFAULT_PORT}."
)
@flags.together(flags.project, flags.asynchronous)
async def serve(address: str, port: int, **given: Any) -> None:
    """Serve the web page, the HTTP API and MCP."""
    # Here, because `squad --help` loads this module, and FastAPI is slow to import.
    from squad.servers.http import server

    async with connect(**given) as squad:
        await server.serve(squad, address, port, lambda link: say(f"Serving at {link}"))
