"""Repositories as people keep them."""

import os
import re

import pytest

from squad import ConflictError, InvalidInputError
from squad.testing import call
from tests.harness.repos import everything_in, git, make_repo, write
from tests.workers.workspace.conftest import LINES


def test_changes_go_to_their_own_repository_and_not_to_an_unrelated_one(hub, repo, squad, shell, tmp_path):
    other = make_repo(tmp_path / "other", {"theirs.txt": "theirs\n"})
    git(tmp_path, "clone", other, "clone")
    agent, before = shell("echo x > new.txt", cwd=other), everything_in(repo, with_git=True)

    for branch in (None, "work"):
        with pytest.raises(ConflictError, match=f"came from '{other}'.*cwd="):
            squad.subagent(agent.id).apply(branch=branch)
    assert hub.command("apply", agent.id).returncode != 0
    assert agent.apply() == agent.apply(cwd=tmp_path / "clone") == ["new.txt"]

    assert everything_in(repo, with_git=True) == before
    assert (other / "new.txt").read_text() == (tmp_path / "clone/new.txt").read_text() == "x\n"


def test_line_ends_committed_before_their_attribute_are_no_change(repo, shell):
    untouched = {"old.txt": b"old\r\n", '"odd\\\n.txt': b"odd\r\n"}
    write(repo, {**untouched, "edited.txt": b"one\r\n"})
    git(repo, "add", ".")
    write(repo, {".gitattributes": "*.txt text\n"})
    git(repo, "add", ".gitattributes")
    git(repo, "commit", "--message=Attributes")
    agent = shell("touch ./*.txt; echo two >> edited.txt")
    for name in (*untouched, "edited.txt"):
        os.utime(repo / name, (1, 1))

    assert (agent.get().patch.count("diff --git"), agent.apply()) == (1, ["edited.txt"])
    assert {name: (repo / name).read_bytes() for name in untouched} == untouched
    assert (repo / "edited.txt").read_text() == "one\ntwo\n"


def test_the_model_is_told_once_of_each_folder_that_is_not_returned(repo, shell, model):
    (repo / "module").mkdir()
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{git(repo, 'rev-parse', 'HEAD')},module")
    commands = ["echo x >> b.txt", "echo x > module/x", "git init -q app; echo x > app/x", "touch module/y app/y"]
    model.script = [*(call("run_command", command=command) for command in commands), "Done"]

    results = [message["content"] for message in shell("Go").transcript() if message["role"] == "tool"]

    assert [re.findall(r"Note: .*returned: (.*?)\. ", text) for text in results] == [[], ["module/"], ["app/"], []]
    assert not any(text.startswith("Error") for text in results)


@pytest.mark.parametrize("mark", ["--skip-worktree", "--assume-unchanged"])
def test_edits_hidden_from_git_are_named_and_kept(repo, shell, mark):
    git(repo, "update-index", mark, "a.txt", "b.txt")
    write(repo, {"a.txt": LINES + "mine\n"})
    agent, before = shell("echo x > a.txt; echo x > b.txt"), everything_in(repo, with_git=True)

    with pytest.raises(ConflictError, match=r"in: a\.txt\. "):
        agent.apply()

    assert everything_in(repo, with_git=True) == before
    write(repo, {"a.txt": LINES})
    assert agent.apply() == ["a.txt", "b.txt"]


def test_files_keep_their_permissions(repo, shell):
    for name in ("a.txt", "b.txt", "sub/c.txt"):
        (repo / name).chmod(0o600)

    shell("mv a.txt moved.txt; echo x >> b.txt; chmod +x sub/c.txt").apply()

    modes = [(repo / name).stat().st_mode & 0o777 for name in ("moved.txt", "b.txt", "sub/c.txt")]
    assert modes == [0o600, 0o600, 0o700]


def test_a_file_under_the_repositorys_own_filter_is_refused_by_name(repo, shell):
    for direction in ("clean", "smudge"):
        git(repo, "config", f"filter.secret.{direction}", "tr a-z n-za-m")
    write(repo, {".gitattributes": "*.key filter=secret\n", "old.key": "hello\n"})
    os.utime(repo / "old.key", (1, 1))
    git(repo, "add", ".")
    git(repo, "commit", "--message=Secret")
    agent, before = shell("cp old.key new.key; echo x >> b.txt"), everything_in(repo, with_git=True)

    for branch in (None, "work"):
        with pytest.raises(ConflictError, match=r"filter for: new\.key\. "):
            agent.apply(branch=branch)

    assert everything_in(repo, with_git=True) == before


def test_a_branch_needs_what_was_uncommitted_at_the_start(repo, shell):
    write(repo, {"draft.txt": "one\n"})
    agent = shell("echo two >> draft.txt")

    with pytest.raises(ConflictError, match=r"in: draft\.txt\. Commit them first, or apply without a branch"):
        agent.apply(branch="work")

    git(repo, "add", ".")
    git(repo, "commit", "--message=Draft")
    assert agent.apply(branch="work") == ["draft.txt"]


def test_a_sparse_partial_clone_is_sent_to_repo_which_works(repo, squad, shell, tmp_path):
    git(repo, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--sparse", repo.as_uri(), "partial")

    with pytest.raises(InvalidInputError, match=r"partial clone.*repo="):
        squad.start("Go", isolation="worktree", cwd=tmp_path / "partial")

    assert shell("echo x >> b.txt", repo=repo.as_uri()).apply(cwd=tmp_path / "partial") == ["b.txt"]
