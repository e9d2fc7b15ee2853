import os
import sys

import click


@click.command()
@click.option("--concurrency", type=click.IntRange(1, 10_000), metavar="N", help="Turns at once. Default: 64.")
@click.option("--queues", metavar="A,B", help="The queues to serve. Default: default.")
def worker(concurrency: int | None, queues: str | None) -> None:
    """Serve the fleet at SQUAD_REDIS_URL."""
    given = {"concurrency": concurrency, "queues": queues}
    arguments = [f"--{name}={value}" for name, value in given.items() if value is not None]
    # -P keeps the current directory, which may be anyone's project, from shadowing a module.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "squad_workers", *arguments])
