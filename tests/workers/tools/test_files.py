import asyncio
import os
import re
import threading
import tracemalloc
from dataclasses import replace

import pytest

from squad.core import limits, tool_names
from squad.core.tool import Effect, ToolError
from squad_workers.tools import CODING_TOOLS

FILE_TOOLS = {
    "read_file": {},
    "list_files": {},
    "search": {"pattern": "a"},
    "write_file": {"content": "b"},
    "edit_file": {"old_text": "a", "new_text": "b"},
}


def test_only_reads_may_be_repeated():
    effects = dict.fromkeys((*tool_names.READ, *tool_names.WEB), Effect.READ)
    effects |= dict.fromkeys((*tool_names.WRITE, *tool_names.RUN), Effect.ONCE)
    assert {name: tool.effect for name, tool in CODING_TOOLS.items()} == effects


@pytest.mark.parametrize("content", [b"a\nb\n", b"a\nb", b"a\r\nb\r\n", b"a\rb\r", b"\xef\xbb\xbfa\nb\n"])
def test_a_read_is_the_same_however_the_file_was_saved(root, call, content):
    (root / "f").write_bytes(content)
    assert call("read_file", path="f") == "1\ta\n2\tb"
    assert call("search", pattern="^[ab]$") == "f:1:a\nf:2:b"
    with pytest.raises(ToolError, match="has 2 lines"):
        call("read_file", path="f", offset=3)


def test_following_the_notes_reads_every_line_once(root, call):
    lines = [f"line {number} " + "x" * (number % 90) for number in range(1, 5001)]
    (root / "f").write_text("\n".join(lines))
    seen, offset = [], 1
    while offset:
        page = call("read_file", path="f", offset=offset)
        assert len(page) <= limits.TOOL_OUTPUT_CHARACTERS
        seen += [row for row in page.split("\n") if not row.startswith("[")]
        offset = int(note[1]) if (note := re.search(r"offset=(\d+)", page)) else None
    assert seen == [f"{number}\t{line}" for number, line in enumerate(lines, 1)]


def test_a_huge_line_is_paged_in_little_memory(root, call):
    (root / "f").write_text("x" * 20_000_000 + "END\nnext\n")
    tracemalloc.start()
    page = call("read_file", path="f")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5_000_000
    assert page.endswith("20,000,003 characters. Continue with offset=1, limit=1, column=2001.]\n2\tnext")
    assert call("read_file", path="f", limit=1, column=20_000_000).startswith("1\txEND\n")
    assert re.fullmatch(r"f:1:x+END \[Line cut.*\nf:2:next", call("search", pattern="END|next"))


@pytest.mark.parametrize("name", FILE_TOOLS)
@pytest.mark.parametrize("path", ["../secret", "link", "up/secret", "dangling", "pipe", "loop", "a\0b", "x" * 300])
def test_paths_that_escape_or_would_hang_are_refused(root, call, name, path):
    (root.parent / "secret").write_text("a")
    for link, target in {"link": "../secret", "up": "..", "dangling": "../new", "loop": "loop"}.items():
        (root / link).symlink_to(target)
    os.mkfifo(root / "pipe")
    with pytest.raises(ToolError):
        call(name, path=path, **FILE_TOOLS[name])
    assert (root.parent / "secret").read_text() == "a"
    assert not (root.parent / "new").exists()


def test_a_symlink_loop_does_not_hide_an_escape(root, call):
    (root.parent / "secret").write_text("a")
    (root / "loop").symlink_to("loop")
    (root / "up").symlink_to("..")
    for name, arguments in FILE_TOOLS.items():
        with pytest.raises(ToolError):
            call(name, path="loop/../up/secret", **arguments)


@pytest.mark.parametrize(
    "path", [".git/hooks/pre-commit", "sub/.GIT/config", "sub/.git", "alias/config", "bare/config"]
)
def test_git_directories_are_not_written(root, call, path):
    for folder in (".git", "bare/objects", "bare/refs"):
        (root / folder).mkdir(parents=True)
    (root / "bare/HEAD").touch()
    (root / "alias").symlink_to(".git")
    with pytest.raises(ToolError, match="git's own directory"):
        call("write_file", path=path, content="x")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"0\na\nb\nc\n", b"0\na\nnew\nb\nC\n"),
        (b"0\r\na\r\nb\r\nc", b"0\r\na\r\nnew\r\nb\r\nC"),
        (b"0\ra\rb\rc\r", b"0\ra\rnew\rb\rC\r"),
        (b"0\r\na\nb\r\nc\n", b"0\r\na\nnew\nb\r\nC\n"),
        (b"\xef\xbb\xbfa\nb\nc\n", b"\xef\xbb\xbfa\nnew\nb\nC\n"),
        (b"\xe9\xff\na\nb\nc\x80", b"\xe9\xff\na\nnew\nb\nC\x80"),
    ],
)
def test_an_edit_keeps_all_else(root, call, before, after):
    (root / "f").write_bytes(before)
    (root / "f").chmod(0o751)
    (root / "link").symlink_to("f")
    call("edit_file", path="link", old_text="a\nb\nc", new_text="a\nnew\nb\nC")
    assert (root / "f").read_bytes() == after
    assert (root / "f").stat().st_mode & 0o777 == 0o751
    assert (root / "link").is_symlink()


@pytest.mark.parametrize(
    ("old", "explanation"),
    [
        ("return", "2 times, at lines 2, 4"),
        ("zz", "2 times, at lines 5, 5"),
        ("def one():\n    return 1", r"(?s)only in whitespace.*Line 2 is '\\treturn 1'"),
        ("def twoo():", "nearest text is:\n3\tdef two"),
        ("3\tdef two():", "Leave out the line numbers"),
        ("zzz\ufffd", "not UTF-8"),
        ("quite unlike it", "Nothing is close"),
        ("", "is empty"),
    ],
)
def test_a_miss_is_explained(root, call, old, explanation):
    content = b"def one():\n\treturn 1\ndef two():\n\treturn 2\nzzz\xe9\n"
    (root / "f").write_bytes(content)
    with pytest.raises(ToolError, match=explanation):
        call("edit_file", path="f", old_text=old, new_text="new")
    assert (root / "f").read_bytes() == content


def test_a_write_makes_folders_and_keeps_what_reads_hide(root, call):
    call("write_file", path="a/b/f", content="\ufeffone\r\n")
    call("write_file", path="a/b/f", content="two\n")
    assert (root / "a/b/f").read_bytes() == b"\xef\xbb\xbftwo\r\n"


def test_half_a_surrogate_pair_is_refused(root, call):
    with pytest.raises(ToolError, match="content"):
        call("write_file", path="f", content="\ud83d")


def test_concurrent_edits_all_land(root, bench):
    (root / "f").write_text("".join(f"<{number}>" for number in range(30)))

    async def edit_all():
        edits = [{"path": "f", "old_text": f"<{number}>", "new_text": "x"} for number in range(30)]
        await asyncio.gather(*(CODING_TOOLS["edit_file"].call(bench, edit) for edit in edits))

    asyncio.run(edit_all())
    assert (root / "f").read_text() == "x" * 30


@pytest.mark.parametrize("path", ["f", "folder/f"])
def test_a_lost_lease_leaves_no_trace(root, bench, path):
    def guard():
        raise ConnectionError("lease lost")

    with pytest.raises(ConnectionError):
        asyncio.run(CODING_TOOLS["write_file"].call(replace(bench, guard=guard), {"path": path, "content": "x"}))
    assert os.listdir(root) == []


def test_a_cancel_waits_for_the_write_in_flight(root, bench):
    entered, release = threading.Event(), threading.Event()
    slow = replace(bench, guard=lambda: (entered.set(), release.wait(10)))

    async def cancel_midway():
        task = asyncio.create_task(CODING_TOOLS["write_file"].call(slow, {"path": "f", "content": "x"}))
        await asyncio.to_thread(entered.wait, 10)
        for _ in range(2):
            task.cancel()
            assert not (await asyncio.wait([task], timeout=0.02))[0]
        release.set()
        await asyncio.wait([task])
        assert task.cancelled()
        assert os.listdir(root) == ["f"]

    asyncio.run(cancel_midway())
