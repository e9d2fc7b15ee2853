import os
import sys

import click


@click.command()
@click.option(
    "--concurrency", type=click.IntRange(1, 10_000), metavar="N", help="Turns at once, in each process. Default: 64."
)
@click.option("--processes", type=click.IntRange(1, 1000), metavar="N", help="Keep N workers running, one for a core.")
@click.option("--queues", metavar="A,B", help="The queues to serve. Default: default.")
@click.option("--tools", multiple=True, metavar="MODULE", help="A module or .py file of your own tools. Repeatable.")
@click.option("--mcp-config", metavar="FILE", help="A JSON file that lists mcpServers.")
def worker(
    concurrency: int | None, processes: int | None, queues: str | None, tools: tuple[str, ...], mcp_config: str | None
) -> None:
    """Serve the fleet at SQUAD_REDIS_URL."""
    given = {"concurrency": concurrency, "processes": processes, "queues": queues}
    arguments = [f"--{name}={value}" for name, value in given.items() if value is not None]
    if tools:
        os.environ["SQUAD_TOOLS"] = ",".join(tools)
    if mcp_config:
        os.environ["SQUAD_MCP_CONFIG"] = mcp_config
    # -P keeps the current directory, which may be anyone's project, from shadowing a module.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "squad_workers", *arguments])
