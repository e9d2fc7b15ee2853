"""`python -m benchmarks [NAME ...] [--quick]`, from the repository's root, with nothing else running."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial

import click

from benchmarks import (
    blocking,
    enqueue,
    far_redis,
    latency,
    long_reads,
    long_transcript,
    machine,
    memory,
    paging,
    providers,
    realistic,
    scale,
    serving,
    sizing,
    soak,
    startup,
    steps,
    thousand,
    undo,
    watched,
    web_page,
)
from tests.harness import clean_environment


def rate_limits(quick):
    if quick:
        print("  It has no quick size.")
    else:
        subprocess.run([sys.executable, "-m", "benchmarks.rate_limits"], check=True)


SUITE = {
    "realistic": realistic.run,
    "sizing": sizing.run,
    "steps": steps.run,
    "providers": providers.run,
    "long": long_transcript.run,
    "long-reads": long_reads.run,
    "memory": memory.run,
    "watched": watched.run,
    "cold": startup.cold_run,
    "thousand": thousand.run,
    "latency": latency.run,
    "enqueue": enqueue.run,
    "far_redis": far_redis.run,
    "startup": startup.run,
    "undo": undo.run,
    "scale": scale.run,
    "paging": paging.run,
    "blocking": blocking.run,
    "http": serving.run,
    "page": web_page.run,
    "soak": soak.run,
    "rate_limits": rate_limits,
}
PARTS = {
    "sizing-stored": sizing.stored,
    "sizing-running": sizing.running,
    "providers-squad": partial(providers.run, with_peers=False),
    "steps-squad": partial(steps.run, with_peers=False),
    "startup-mcp": startup.mcp_tools,
    **{f"scale-{name}": partial(scale.run, names=[name]) for name in scale.GROWTHS},
}
MEASURES = SUITE | PARTS


def isolate(folder):
    """From the user's keys, fleet and presets. Children inherit this, and may write bytecode."""
    environment = clean_environment() | {"SQUAD_HOME": f"{folder}/home", "CLINE_DATA_DIR": f"{folder}/cline"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.clear()
    os.environ.update(environment)


@click.command(help=f"Run the named measures, by default: {', '.join(SUITE)}. Parts of them: {', '.join(PARTS)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(MEASURES)), metavar="[NAME]...")
@click.option("--quick", is_flag=True, help="Tiny sizes, which only show that each measure works.")
def main(names, quick):
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory() as folder:
        isolate(folder)
        print(machine.describe())
        if quick:
            print("Quick sizes: these figures are not results.")
        for name in names or SUITE:
            print(f"\n{name} (load average {os.getloadavg()[0]:.1f})")
            began = time.monotonic()
            MEASURES[name](quick)
            print(f"  Took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
