"""What git shows in a checkout: the history to compare, submodules and the user's name."""

import pytest

from squad import InvalidInputError
from tests.harness.repos import git, make_repo, write

REVIEW = "git diff main...HEAD; git log --format=%s main..HEAD; git log --format=%s HEAD..main; git log >/dev/null"


def commit(repo, name):
    write(repo, {name: name})
    git(repo, "add", name)
    git(repo, "commit", "--message", name)


@pytest.fixture
def review(repo):
    """A branch that has merged main halfway. Returns what REVIEW shows the user."""
    commit(repo, "old")
    git(repo, "branch", "feature")
    commit(repo, "main-1")
    commit(repo, "main-2")
    git(repo, "switch", "feature")
    commit(repo, "feature-1")
    git(repo, "merge", "--no-edit", "main")
    commit(repo, "feature-2")
    git(repo, "switch", "main")
    commit(repo, "main-3")
    git(repo, "switch", "feature")
    logs = (git(repo, "log", "--format=%s", commits) for commits in ("main..HEAD", "HEAD..main"))
    return "\n".join([git(repo, "diff", "main...HEAD"), *logs])


def test_a_reviewer_sees_the_diff_and_log_that_the_user_does(repo, review, shell):
    plain, local = shell("true"), shell(REVIEW, compare="main", preset="inquisitor")
    remote = shell(REVIEW, compare="main", repo=str(repo), ref="feature")
    others = [shell(REVIEW, base=local.id), shell(REVIEW, base=remote.id), shell(REVIEW, base=plain.id, compare="main")]

    assert [agent.get().text.strip() for agent in (local, remote, *others)] == [review] * 5
    assert "First" not in shell("git log --format=%s", local).get().text


@pytest.mark.parametrize("name", ["HEAD", "HEAD~1", "origin/main", "squad", "squad/fix", "v1"])
def test_any_name_for_a_commit_means_the_same_in_the_checkout(repo, shell, name):
    for ref in ("remotes/origin/main", "heads/squad" if name == "squad" else "heads/squad/fix", "tags/v1"):
        git(repo, "update-ref", f"refs/{ref}", "HEAD")
    commit(repo, "new")
    command = f"git rev-parse {name} HEAD"

    assert shell(command, compare=name).get().text.strip() == git(repo, *command.split()[1:])


def test_a_ref_that_cannot_be_compared_is_refused(repo, squad):
    git(repo, "branch", "apart", git(repo, "commit-tree", "-m", "Apart", "HEAD^{tree}"))
    for name, complaint in {"mian": "no 'mian'", "--all": "no '--all'", "apart": "no history in common"}.items():
        with pytest.raises(InvalidInputError, match=complaint):
            squad.start("Go", isolation="worktree", compare=name)


def test_submodules_arrive_as_they_are_and_only_a_change_brings_a_note(repo, shell, tmp_path):
    inner, outer = (make_repo(tmp_path / name, {f"{name}.py": f"{name}\n"}) for name in ("inner", "outer"))
    for parent, child in ((outer, inner), (repo, outer)):
        git(parent, "-c", "protocol.file.allow=always", "submodule", "add", str(child))
        git(parent, "commit", "--message=Add")
    git(repo, "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive")
    write(repo, {"outer/outer.py": "uncommitted\n"})

    agent = shell("cat outer/outer.py outer/inner/inner.py; git status --short; git -C outer log --format=%s")

    assert agent.get().text.split() == ["uncommitted", "inner", "m", "outer", "Add"]
    assert "returned: outer/inner/." in shell("echo x > outer/inner/new", agent).get().text
    assert not agent.get().patch


def test_commits_carry_the_callers_name(repo, shell):
    git(repo, "config", "user.name", "Zoë O'Neil")
    git(repo, "config", "user.email", "zoe@example.com")
    commit_alone = "env -i PATH=$PATH git commit -q --allow-empty -m New && git log -1 --format='%an %ae'"

    assert shell(commit_alone).get().text.strip() == "Zoë O'Neil zoe@example.com"
