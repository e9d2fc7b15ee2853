import asyncio
import os
import subprocess
from dataclasses import replace

import pytest

from squad import testing
from squad.core.tool import ToolError
from squad_workers.tools.git import read_git


@pytest.fixture
def git(root):
    def run(*arguments):
        subprocess.run(["git", "-c", "user.name=Ada", "-c", "user.email=a@b", *arguments], cwd=root, check=True)

    run("init", "-qb", "main")
    for number in (1, 2):
        (root / "a.txt").write_text(f"version {number}\n")
        (root / "same.txt").write_text("same\n")
        run("add", ".")
        run("commit", "-qm", f"Commit {number}")
    (root / "a.txt").write_text("version 3\n")
    (root / "new.txt").write_text("new\n")
    os.utime(root / "same.txt", (1, 1))
    return run


def test_status_diff_log_and_show(call, git):
    assert call("read_git", command="status") == "## main\n M a.txt\n?? new.txt"
    assert call("read_git", command="diff").endswith("+version 3\n[Untracked, so not in the diff:]\nnew.txt")
    assert "same.txt" not in call("read_git", command="diff", stat=True)
    assert call("read_git", command="diff", revision="HEAD~1...main").endswith("-version 1\n+version 2")
    assert call("read_git", command="log", path="same.txt").endswith(" Ada: Commit 1")
    assert call("read_git", command="log", limit=1).endswith("Commit 2")
    shown = call("read_git", command="show")
    assert shown.endswith("+version 2")
    assert "Commit 1" not in shown


def test_nothing_that_the_config_names_is_run_and_nothing_is_written(root, call, git):
    (root / ".gitattributes").write_text("*.txt filter=a=b diff=own\n")
    for key in ("filter.a=b.clean", "diff.own.textconv", "diff.own.command", "diff.external", "core.fsmonitor"):
        git("config", key, f"touch {root}/ran; cat")
    git("config", "filter.a=b.required", "true")
    index = (root / ".git/index").read_bytes()
    for command in ("status", "log", "show", "diff"):
        told = call("read_git", command=command)
    assert "+version 3" in told
    assert not (root / "ran").exists()
    assert (root / ".git/index").read_bytes() == index


def test_a_virtualenv_in_the_repository_does_not_supply_git(root, git, bench):
    program = root / "env/bin/git"
    program.parent.mkdir(parents=True)
    program.write_text("#!/bin/sh\necho impostor\n")
    program.chmod(0o755)
    bench = replace(bench, environment={"PATH": f"{program.parent}:{os.environ['PATH']}"})

    assert asyncio.run(read_git.call(bench, {"command": "status"})).startswith("## main")


def test_arguments_stay_text(root, call, git):
    for revision in ("--output=out", "HEAD --output=out", "HEAD:a.txt", "nowhere"):
        with pytest.raises(ToolError):
            call("read_git", command="diff", revision=revision)
    for path in ("--output=out", "*.txt", ":/"):
        assert call("read_git", command="diff", path=path) == "No changes."
    assert not (root / "out").exists()


def test_outside_a_repository_it_says_so(call):
    with pytest.raises(ToolError, match="not a git repository"):
        call("read_git", command="diff")


@pytest.mark.parametrize("isolation", [None, "worktree"])
def test_the_lead_sees_uncommitted_changes(squad, model, git, root, isolation):
    model.script = [testing.call("read_git", command="diff"), "Seen."]
    assert squad.start("Look.", preset="lead", cwd=root, isolation=isolation).wait(30).text == "Seen."
    assert "-version 2\n+version 3" in model.requests[-1].last
