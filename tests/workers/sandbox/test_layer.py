"""The throwaway layer. Which way makes it depends on the bubblewrap that is on PATH."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from squad.core import tool_names
from squad_workers.sandbox.layer import Layers

pytestmark = pytest.mark.usefixtures("needs_bubblewrap")
REVIEWER = (*tool_names.READ, *tool_names.RUN)


def state(folder):
    return {path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in folder.rglob("*")}


@pytest.mark.parametrize("name", ["plain", "a,b:c \\d"])
def test_a_command_sees_its_changes_and_the_real_files_stay(machine, name):
    for path in ("changed", "removed", "build/old"):
        machine.write(f"{name}/{path}")
    folder = machine.folder / name
    before, shell = state(folder), machine.shell(folder, spec=machine.spec(REVIEWER))
    changes = "echo ! >> changed && rm -r removed build && mkdir build && touch build/new"
    assert shell(f"{changes} && cat changed && ls && ls build") == "decoy!\nbuild\nchanged\nnew"
    assert state(folder) == before
    (folder / "changed").write_text("by the user")
    assert shell("cat changed removed; test ! -e build/new") == "by the userdecoy"


def test_a_suite_that_writes_beside_itself_passes(machine):
    machine.environ["PATH"] = f"{Path(sys.executable).parent}:{os.defpath}"
    machine.write("workspace/test_it.py", "import pathlib\ndef test_it():\n    pathlib.Path('out').write_text('x')\n")
    assert "1 passed" in machine.shell(spec=machine.spec(REVIEWER))("pytest -q")
    assert os.listdir(machine.workspace) == ["test_it.py"]


def test_it_is_as_confined_as_any_other(machine):
    machine.write("home/.ssh/id")
    machine.write("home/data/squad/log")
    shell = machine.shell(machine.folder, spec=machine.spec(REVIEWER))
    assert shell.fails("grep -R decoy .")
    assert shell("awk '/^Cap(Eff|Prm)/ {print $2}' /proc/self/status").split() == ["0" * 16] * 2
    assert shell("id -u; touch home/data/new /tmp/kept") == str(os.getuid())
    assert shell("ls /tmp/kept") and not (machine.home / "data/new").exists()


def test_where_no_layer_can_be_made_the_workspace_is_read_only(machine):
    refusing = machine.write("bwrap", "#!/bin/sh\nexit 1")
    layer = Layers(str(refusing)).over(machine.workspace, machine.folder)
    argv = [*layer.before, "bwrap", "--dev-bind", "/", "/", *layer.mount, "touch", machine.workspace / "new"]
    assert "Read-only file system" in subprocess.run(argv, capture_output=True, text=True).stderr
