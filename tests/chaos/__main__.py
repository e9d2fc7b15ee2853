import gc
import logging
import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from tests.chaos.faults import KINDS
from tests.chaos.network import move_into_namespaces
from tests.chaos.run import run
from tests.harness import clean_environment

# The usual run's, and the long run's.
_SIZES = {
    "sessions": (1000, 20_000),
    "commands": (0.3, 0.08),
    "lease": (2.0, 3.0),
    "namespaces": (0, 2),
    "kills": (10, 60),
    "freezes": (3, 15),
    "restarts": (3, 15),
    "refusals": (9, 18),
    "supervised_kills": (4, 16),
    "server_kills": (2, 15),
    "archiving_kills": (3, 30),
    "archive_outages": (2, 10),
    "long_cuts": (3, 24),
    "short_cuts": (3, 24),
}


def _size(name, kind, text):
    usual, long = _SIZES[name]
    return click.option(f"--{name.replace('_', '-')}", type=kind, help=f"{text}. [{usual}; with --long, {long}]")


def _faults(command):
    for kind, text in reversed(KINDS.items()):
        command = _size(kind, click.IntRange(0), f"How many {text}")(command)
    return command


@click.command()
@click.option("--long", is_flag=True, help="The long run, which needs root for its namespaces.")
@click.option("--seed", default=1, help="Fixes the jobs and the order of the faults. Timing still varies. [1]")
@_size("sessions", click.IntRange(1), "The least number of sessions")
@_size(
    "commands", click.FloatRange(0, 1), "The part of them that run commands. The others edit files, which is cheaper"
)
@_size("lease", click.FloatRange(0.5, 60), "In seconds")
@_size("namespaces", click.IntRange(0, 16), "Workers in network namespaces, whose links can be cut. It needs root")
@_faults
def main(long, seed, **given):
    """Run a private fleet under faults, and check that nothing was lost or doubled."""
    sizes = {name: _SIZES[name][long] if value is None else value for name, value in given.items()}
    if not sizes["namespaces"]:
        if given["long_cuts"] or given["short_cuts"]:
            raise click.UsageError("Only the link of a worker in a namespace can be cut. Add --namespaces 2.")
        sizes |= {"long_cuts": 0, "short_cuts": 0}
    elif os.geteuid() != 0:
        raise click.UsageError("Network namespaces need root. Use sudo, or --namespaces 0.")
    else:
        move_into_namespaces()
    folder = Path(tempfile.mkdtemp(prefix="squad-chaos-"))
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    os.environ.update(SQUAD_HOME=str(folder / "home"), CLINE_DATA_DIR=str(folder / "cline"))
    sys.stdout.reconfigure(line_buffering=True)
    # The producers' warnings about each outage would bury the progress.
    logging.basicConfig(filename=folder / "producers.log", format="%(asctime)s %(name)s %(message)s")
    # The model's log only grows, and looking through it for garbage would hold up the model.
    gc.set_threshold(50_000, 20, 1000)
    print(f"The logs, Redis's files and the archive are in {folder}")
    wanted = {kind: sizes.pop(kind) for kind in KINDS}
    if run(folder, seed=seed, wanted=wanted, **sizes):
        sys.exit(f"FAILED. {folder} is kept, with findings.json and the evidence of each wave that has a finding.")
    shutil.rmtree(folder)
    print("PASSED")


if __name__ == "__main__":
    main()
