"""How an isolated session's changes come back."""

import shutil

import pytest

from squad import ConflictError, InvalidInputError
from squad.testing import Hang
from tests.harness.repos import everything_in, git, write

EVERY_KIND = (
    r"printf '\0\1\377' > data.bin; printf 'caf\351\r\n' > latin.txt; mv a.txt 'moved é.txt'; chmod +x b.txt; "
    "rm -r sub; ln -s b.txt sub; echo x > ./-dash; echo ignored > out.log"
)


def test_the_patch_and_apply_both_carry_every_kind_of_change(repo, shell, tmp_path):
    expected, patched = (shutil.copytree(repo, tmp_path / name) for name in ("expected", "patched"))
    git(expected, "-c", f"alias.do=!{EVERY_KIND}; rm out.log", "do")
    index = (repo / ".git/index").read_bytes()

    agent = shell(EVERY_KIND)
    git(patched, "apply", stdin=agent.get().patch.encode())
    agent.apply()

    assert "rename from a.txt" in agent.get().patch
    assert everything_in(repo) == everything_in(patched) == everything_in(expected)
    assert (repo / ".git/index").read_bytes() == index


def test_applying_again_adds_only_what_is_new_and_keeps_the_users_edits(repo, shell):
    agent = shell("echo one >> b.txt; echo top | cat - a.txt > x; mv x a.txt")
    assert agent.apply() == ["a.txt", "b.txt"]
    write(repo, {"b.txt": "the user's own\n", "a.txt": (repo / "a.txt").read_text() + "bottom\n"})
    assert agent.apply() == []

    shell("sed 's/^top/TOP/' a.txt > x; mv x a.txt", agent)

    assert agent.apply() == ["a.txt"]
    lines = (repo / "a.txt").read_text().splitlines()
    assert (lines[0], lines[-1], len(lines), (repo / "b.txt").read_text()) == ("TOP", "bottom", 22, "the user's own\n")


def test_changes_that_were_undone_can_be_applied_again(repo, shell):
    agent = shell("echo one >> b.txt")
    agent.apply()
    git(repo, "checkout", "--", "b.txt")

    assert agent.apply() == ["b.txt"]


def test_undone_changes_are_applied_again_beside_others_in_the_same_file(repo, shell):
    agents = [shell(f"sed 's/^line {number}$/changed/' a.txt > x; mv x a.txt") for number in (1, 20)]
    for agent in agents:
        agent.apply()
    git(repo, "checkout", "--", "a.txt")

    assert [agent.apply() for agent in agents] == [["a.txt"], ["a.txt"]]
    assert (repo / "a.txt").read_text().count("changed") == 2


def test_a_file_that_only_the_user_ignores_follows_the_session(repo, shell, users_settings, tmp_path):
    write(tmp_path, {"ignore": "*.local\n"})
    users_settings.write_text(f"[core]\nexcludesFile = {tmp_path}/ignore\n")
    agent = shell("echo one > new.local")
    assert (agent.apply(), agent.apply()) == (["new.local"], [])

    shell("echo two >> new.local", agent)

    assert (agent.apply(), (repo / "new.local").read_text()) == (["new.local"], "one\ntwo\n")


@pytest.mark.parametrize(
    ("command", "users", "named"),
    [
        ("echo theirs > b.txt; echo fine > new.txt", {"b.txt": "ours\n"}, "b.txt"),
        ("rm b.txt; echo fine > new.txt", {"b.txt": "ours\n"}, "b.txt"),
        ("rm .gitignore; echo theirs > keep.log", {"keep.log": "ours\n"}, "keep.log"),
        ("rm .gitignore; mkdir keep.log; echo theirs > keep.log/x", {"keep.log": "ours\n"}, "keep.log/x"),
        ("rm -r sub; echo theirs > sub", {"sub/keep.log": "ours\n"}, "sub"),
    ],
)
def test_a_conflict_names_the_files_and_changes_nothing(repo, shell, command, users, named):
    agent = shell(command)
    write(repo, users)
    before = everything_in(repo, with_git=True)

    with pytest.raises(ConflictError, match=f"in: {named}\\. "):
        agent.apply()

    assert everything_in(repo, with_git=True) == before


def test_a_branch_gets_only_the_sessions_changes_and_later_only_the_new_ones(hub, repo, shell):
    write(repo, {"a.txt": "uncommitted\n"})
    agent, before = shell("echo one >> b.txt"), everything_in(repo)

    done = hub.command("apply", agent.id, "--branch", "squad/work")
    shell("echo two >> b.txt", agent)
    agent.apply(branch="squad/work")

    assert (done.returncode, done.stdout) == (0, "b.txt\n")
    assert agent.apply(branch="squad/work") == []
    assert git(repo, "log", "--format=", "--numstat", "main..squad/work").split() == ["1", "0", "b.txt"] * 2
    assert (everything_in(repo), git(repo, "fsck", "--no-dangling")) == (before, "")
    with pytest.raises(ConflictError, match="checked out"):
        agent.apply(branch="main")
    with pytest.raises(InvalidInputError, match="not a branch name"):
        agent.apply(branch="a..b")


def test_only_a_settled_isolated_session_can_be_applied(repo, squad, model):
    model.script = [Hang()]
    with pytest.raises(ConflictError, match="still at work"):
        squad.start("Go", isolation="worktree").apply()
    with pytest.raises(InvalidInputError, match="without isolation"):
        squad.start("Go").apply()


def test_run_says_how_to_apply(hub, repo, shell):
    run = hub.command("run", "echo one >> b.txt", "--preset", "anvil", "--isolation", "worktree")

    applied = hub.command(*run.stderr.split("`squad ")[-1].split("`")[0].split())

    assert (applied.stdout, (repo / "b.txt").read_text()) == ("b.txt\n", "b\none\n")
