import os
import sys

import click


@click.command()
@click.option("--address", metavar="A", help="Where to listen. Default: 127.0.0.1. Beyond loopback it needs auth.")
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="Default: 5555.")
def flower(address: str | None, port: int | None) -> None:
    """Watch the workers and their turns in a browser. Reads FLOWER_* settings."""
    given = {"address": address, "port": port}
    arguments = [f"--{name}={value}" for name, value in given.items() if value is not None]
    # -P keeps the current directory, which may be anyone's project, from shadowing a module.
    os.execv(sys.executable, [sys.executable, "-P", "-m", "squad_workers.dashboard", *arguments])
