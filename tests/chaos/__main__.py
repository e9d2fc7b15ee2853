import os
import shutil
import sys
import tempfile
from pathlib import Path

import click

from tests.chaos.run import run
from tests.harness import clean_environment

_COUNT = click.IntRange(0)


@click.command(context_settings={"show_default": True})
@click.option("--sessions", default=1000, type=click.IntRange(1), help="The least number of sessions.")
@click.option("--seed", default=1, help="Fixes the jobs and the order of the faults. Timing still varies.")
@click.option("--kills", default=30, type=_COUNT, help="SIGKILLs of a worker.")
@click.option("--freezes", default=5, type=_COUNT, help="SIGSTOPs of a worker, past its lease.")
@click.option("--restarts", default=5, type=_COUNT, help="SIGKILLs of Redis, which restarts from its file.")
@click.option("--refusals", default=9, type=_COUNT, help="Spells of errors from Redis. Nine cover every kind.")
@click.option("--lease", default=2.0, type=click.FloatRange(0.5, 60), help="In seconds.")
def main(sessions, seed, kills, freezes, restarts, refusals, lease):
    """Run a private fleet under faults, and check that nothing was lost or doubled."""
    folder = Path(tempfile.mkdtemp(prefix="squad-chaos-"))
    for name in os.environ.keys() - clean_environment().keys():
        del os.environ[name]
    os.environ.update(SQUAD_HOME=str(folder / "home"), CLINE_DATA_DIR=str(folder / "cline"))
    wanted = {"kill": kills, "freeze": freezes, "restart": restarts, "refusal": refusals}
    if not run(folder, seed=seed, sessions=sessions, lease=lease, wanted=wanted):
        sys.exit(f"FAILED. The workers' logs and Redis's files are in {folder}")
    shutil.rmtree(folder)
    print("PASSED")


if __name__ == "__main__":
    main()
