"""Local mode on a small disk of its own, which bubblewrap mounts."""

import os
import subprocess
import sys

import pytest

from squad.config import bubblewrap

PROGRAM = """
import contextlib, os, squad

def fill():
    with contextlib.suppress(OSError), open(os.environ["SQUAD_HOME"] + "/filler", "wb") as filler:
        filler.write(bytes(8 << 20))

with squad.Squad() as client:
    client.save_handoff("before", "kept")
    fill()
    try:
        client.save_handoff("during", os.urandom(100_000).hex())
    except squad.SquadError as error:
        print(error)
    print(client.diagnostics().home_problem)
    os.remove(os.environ["SQUAD_HOME"] + "/filler")
    print(client.read_handoff("before"))
"""


def test_a_full_disk_is_named_and_nothing_is_lost(tmp_path):
    if not (program := bubblewrap.probe().program):
        pytest.skip("needs bubblewrap")
    disk = ["--dev-bind", "/", "/", "--size", str(4 << 20), "--tmpfs", tmp_path, "--unshare-pid", "--die-with-parent"]
    environment = os.environ | {"SQUAD_HOME": str(tmp_path / "home")}
    done = subprocess.run(
        [program, *disk, sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True, timeout=90
    )

    assert done.returncode == 0, done.stdout + done.stderr
    error, diagnosis, kept = done.stdout.splitlines()
    assert ("No space left" in error, "squad down" in error) == (True, False)
    assert ("Free some" in diagnosis, kept) == (True, "kept")
