"""A folder that becomes a symlink just after a file tool has checked its path."""

import asyncio
import sys

import pytest

from squad.core.tool import ToolError
from squad_workers.tools import CODING_TOOLS, paths, scan

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux says where a descriptor leads")


def swap(machine):
    (machine.workspace / "sub").rename(machine.workspace / "moved")
    (machine.workspace / "sub").symlink_to(machine.folder / "outside")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("read_file", {"path": "sub/file"}),
        ("edit_file", {"path": "sub/file", "old_text": "decoy", "new_text": "x"}),
        ("write_file", {"path": "sub/new", "content": "x"}),
        ("write_file", {"path": "sub/deep/new", "content": "x"}),
    ],
)
def test_the_tool_is_refused(machine, monkeypatch, name, arguments):
    machine.write("workspace/sub/file")
    outside, locate = machine.write("outside/file"), paths.locate

    def locate_then_swap(bench, path):
        real = locate(bench, path)
        swap(machine)
        return real

    monkeypatch.setattr("squad_workers.tools.paths.locate", locate_then_swap)
    monkeypatch.setattr("squad_workers.tools.read.locate", locate_then_swap)
    with pytest.raises(ToolError, match=r"moved|Not a directory"):
        asyncio.run(CODING_TOOLS[name].call(machine.bench(), arguments))
    assert list(outside.parent.iterdir()) == [outside]
    assert outside.read_text() == "decoy"


def test_a_search_skips_the_file(machine):
    machine.write("workspace/sub/file")
    machine.write("outside/file")
    swap(machine)
    query = scan.Query(None, "decoy")
    request = scan.Request(str(machine.workspace), str(machine.workspace / "sub"), query, 9000, 5, [])
    assert scan.answer(request)[1] == "No matches.\n[Files skipped: 1 unreadable.]"
