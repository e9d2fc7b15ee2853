import asyncio
import os
import shutil
import subprocess

import pytest

from squad.core import limits
from squad.core.tool import ToolError
from squad_workers.tools import CODING_TOOLS, find


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


def files_in(listing):
    return sorted(row for row in listing.split("\n") if not row.endswith(("/", "]")))


@pytest.mark.skipif(not shutil.which("git"), reason="git is the reference")
def test_the_listing_agrees_with_git(root, call):
    subprocess.run(["git", "init", "-q", root.parent], check=True)
    ignores = {
        "../.gitignore": "*.log\n/workspace/top\nbuild/\n# a.py\n[\n!\n/\n\n",
        "../.git/info/exclude": "private\n",
        ".gitignore": "\ufeffdata/**\r\n!data/keep\r\n!build/a.py\r\n**/deep/x  \r\n",
        "src/.gitignore": "!keep.log\n/local\n!sub/\n",
        "only/.gitignore": "*\n!*/\n!*.py\n",
    }
    files = "a.py a.log top private build/a.py data/keep data/drop src/build src/top src/keep.log src/local"
    files += " src/sub/local src/sub/a.log only/a.py only/a.txt only/sub/b.py only/sub/b.txt src/deep/x"
    make(root, ignores | dict.fromkeys(files.split(), "x"))
    command = ["git", "-c", "core.excludesFile=", "ls-files", "--others", "--exclude-standard"]
    expected = subprocess.check_output(command, cwd=root, text=True).split()
    assert files_in(call("list_files")) == sorted(expected)
    assert files_in(call("list_files", path="src")) == [name for name in expected if name.startswith("src/")]


def test_what_is_left_out_without_a_repository(root, call):
    files = {".gitignore": "out/", "out/f": "hit", "f": "hit", "bin": "hit\0", "sub/.git/f": "hit", "../far": "hit"}
    make(root, files)
    (root / "link").symlink_to("../far")
    (root / "up").symlink_to("..")
    os.mkfifo(root / "sub/.gitignore")
    note = "[Left out, as git ignores them: out/. To look at one, give it as path.]"
    assert call("search", pattern="hit") == "f:1:hit\n[Files skipped: 1 binary or UTF-16.]"
    assert call("list_files") == f".gitignore\nbin\nf\nsub/\n{note}"
    assert call("search", pattern="miss").startswith(f"No matches.\n[Files skipped: 1 binary or UTF-16.]\n{note}")
    assert call("list_files", pattern="out/*") == "out/f"
    assert call("search", pattern="hit", path="out") == "out/f:1:hit"


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("*.py", None, "a.py src/b.py src/sub/d.py"),
        ("**/*", None, "a.py src/ src/b.py src/c.ts src/sub/ src/sub/d.py"),
        ("src/*", None, "src/b.py src/c.ts src/sub/"),
        ("src/*/", None, "src/sub/"),
        ("**", "src/sub", "src/sub/d.py"),
        ("./*.py", None, "a.py"),
        ("src/*.{py,ts}", None, "src/b.py src/c.ts"),
        ("src/**/*.py", "src", "src/b.py src/sub/d.py"),
        ("sub/", "src", "src/sub/d.py"),
        ("!*.py", None, "src/c.ts"),
    ],
)
def test_globs(root, call, pattern, path, expected):
    make(root, dict.fromkeys(["a.py", "src/b.py", "src/c.ts", "src/sub/d.py"], ""))
    assert call("list_files", pattern=pattern, path=path).split() == expected.split()


def test_depth_and_brackets(root, call):
    make(root, {"app/[id]/page.tsx": "", "a": ""})
    assert call("list_files", depth=1) == "a\napp/"
    assert call("list_files", pattern="app/[id]/*.tsx") == "app/[id]/page.tsx"


def test_context_and_names_only(root, call):
    make(root, {"f": "a\nhit\nb\nc\nhit\nd\ne\nf\nhit\n", "g": "hit\n", "h": "no"})
    rows = "f-1-a f:2:hit f-3-b f-4-c f:5:hit f-6-d -- f-8-f f:9:hit -- g:1:hit"
    assert call("search", pattern="hit", context=1).split() == rows.split()
    assert call("search", pattern="hit", names_only=True) == "f\ng"


def test_a_file_name_cannot_forge_a_row(root, call):
    make(root, {"a\nb": ""})
    assert call("list_files") == '"a\\nb"'


def test_long_answers_are_cut_with_a_note(root, call):
    make(root, {f"many/{number:0200}": "hit" for number in range(300)})
    for answer, note in [(call("list_files"), "more, in many/"), (call("search", pattern="hit"), "More lines")]:
        assert len(answer) <= limits.TOOL_OUTPUT_CHARACTERS
        assert note in answer


def test_a_bad_pattern_is_explained(call):
    with pytest.raises(ToolError, match="missing \\)"):
        call("search", pattern="main(")


def test_a_pathological_pattern_stops_and_leaves_the_loop_free(root, bench, monkeypatch):
    monkeypatch.setattr(find, "SCAN_SECONDS", 3)
    make(root, {"f": "aa\n" + "a" * 80 + "!"})

    async def read_meanwhile():
        search = asyncio.create_task(CODING_TOOLS["search"].call(bench, {"pattern": "(a+)+$"}))
        for _ in range(20):
            await CODING_TOOLS["read_file"].call(bench, {"path": "f"})
        assert not search.done()
        await search

    with pytest.raises(ToolError, match=r"Stopped after 3 s.*\nf:1:aa"):
        asyncio.run(read_meanwhile())
