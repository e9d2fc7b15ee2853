"""diff() and undo() of sessions that work in the caller's own directory."""

import pytest

from squad import ConflictError, InvalidInputError
from squad.testing import call
from tests.cli.terminal import Terminal
from tests.harness import by_task, until
from tests.harness.repos import everything_in, git, make_repo, write
from tests.workers.workspace.conftest import LINES

HANG = "touch started.log; until [ -e go.log ]; do sleep 0.02; done"


@pytest.fixture
def here(shell):
    return lambda command, agent=None: shell(command, agent, isolation=None)


def one_call(name, **arguments):
    return lambda request: "Done" if request.messages[-1]["role"] == "tool" else call(name, **arguments)


def test_squad_undo_brings_back_what_git_checkout_and_clean_erased(hub, repo, model):
    write(repo, {"b.txt": "stashed\n"})
    git(repo, "stash")
    write(repo, {"b.txt": "staged\n"})
    git(repo, "add", "b.txt")
    write(repo, {"a.txt": "mine\n", "b.txt": "unstaged\n", "notes/é [1].txt": "new\n", "go.sh": b"\0\xff"})
    (repo / "go.sh").chmod(0o755)
    (repo / "link").symlink_to("a.txt")
    (repo / "sub/c.txt").unlink()
    before = everything_in(repo)
    model.script = one_call("run_command", command="git checkout . && git clean -fd")

    run = hub.command("run", "--preset", "anvil", "--model", model.name, "Tidy up")

    id = run.stderr.split()[1]
    assert run.stdout == "Done\n" and run.stderr.splitlines()[-2:] == [
        "Changed: a.txt, b.txt, go.sh, link, notes/é [1].txt, sub/c.txt",
        f"`squad diff {id}` shows the changes, and `squad undo {id}` takes them back.",
    ]
    assert (repo / "a.txt").read_text() == LINES and not (repo / "notes").exists()
    assert "-mine\n" in hub.command("diff", id).stdout
    gits_own = everything_in(repo / ".git")
    assert len(hub.command("undo", id).stdout.splitlines()) == 6
    assert (everything_in(repo), everything_in(repo / ".git")) == (before, gits_own)


def test_edits_between_and_after_its_calls_are_kept(repo, here):
    agent = here("sed -i 's/^line 1$/first/' a.txt; rm b.txt; mkdir b.txt; echo x > b.txt/x")
    mine = LINES.replace("line 10\n", "mine\n")
    write(repo, {"a.txt": mine.replace("line 1\n", "first\n"), "own.txt": "own\n"})
    here("sed -i 's/^line 20$/last/' a.txt", agent)
    write(repo, {"a.txt": (repo / "a.txt").read_text().replace("line 5\n", "later\n")})

    patch = agent.diff()
    assert "+first" in patch and "+last" in patch and "+mine" not in patch and "own.txt" not in patch
    assert agent.undo() == ["a.txt", "b.txt", "b.txt/x"]
    assert (repo / "a.txt").read_text() == mine.replace("line 5\n", "later\n")
    assert (repo / "b.txt").read_text() == "b\n" and (repo / "own.txt").exists()
    assert (agent.diff(), agent.undo()) == ("", [])


def test_a_conflict_changes_nothing(repo, here):
    agent = here("echo theirs > b.txt; rm a.txt")
    write(repo, {"b.txt": "mine\n"})
    before = everything_in(repo)

    with pytest.raises(ConflictError, match=r"Nothing was undone.*b\.txt"):
        agent.undo(force=True)
    assert everything_in(repo) == before


def test_a_file_that_is_no_longer_ignored_is_not_taken_for_new(repo, here):
    write(repo, {"sub/kept.log": "precious"})

    assert here("rm .gitignore; touch new").undo() == [".gitignore", "new"]
    assert (repo / "sub/kept.log").read_text() == "precious"


def test_odd_files_and_edits_that_git_was_told_to_overlook_come_back(repo, here):
    git(repo, "update-index", "--assume-unchanged", "a.txt")
    git(repo, "update-index", "--skip-worktree", "b.txt")
    names = ("a.txt", "b.txt", "-rf", "new\nline", ":(glob)*", "\udcff.bin", "trailing ")
    write(repo, dict.fromkeys(names, b"caf\xe9\r\n"))
    (repo / "link").symlink_to("\udcff")
    before = everything_in(repo, with_git=True)

    agent = here("rm -r ./*; echo theirs > a.txt")

    assert agent.diff().count("diff --git") == len(agent.undo()) == 9
    assert everything_in(repo, with_git=True) == before


def test_file_tools_are_credited_with_their_own_files(repo, squad, model):
    def after_the_user_saved(request):
        write(repo, {"own.txt": "own\n"})
        return call("run_command", command="rm a.txt")

    make_repo(repo / "nested", {"x": "x"})
    paths = [":(top)[é]*", "new/deep/file", "ignored.log", "nested/new", "sub"]
    writes = [call("write_file", path=path, content="theirs\n") for path in paths]
    edit = [call("read_file", path="b.txt"), call("edit_file", path="b.txt", old_text="b", new_text="c")]
    model.script = by_task(Go=[*writes, *edit, after_the_user_saved, "Done"])
    agent = squad.start("Go", preset="anvil")
    agent.wait(60)

    assert agent.undo() == [":(top)[é]*", "a.txt", "b.txt", "new/deep/file"]
    assert git(repo, "status", "--short") == "?? nested/\n?? own.txt"


def test_descendants_count_and_chat_undoes_them(hub, repo, squad, model):
    model.script = by_task(
        parent=[call("start_subagent", task="child", preset="anvil"), "Waiting", "Done", "Done"],
        child=[call("write_file", path="new.txt", content="from the child\n"), "Done"],
    )
    agent = squad.start("parent", preset="lead")
    agent.wait(60)

    chat = hub.command("chat", agent.id, stdin="/diff\n/undo\n")

    assert "+from the child" in chat.stdout and "new.txt" in chat.stderr.splitlines()[-2]
    assert not (repo / "new.txt").exists()


def test_diff_and_undo_in_a_chat_on_a_terminal(hub, repo, here):
    agent = here("echo theirs > b.txt")
    write(repo, {"b.txt": "mine\n"})

    with Terminal(hub, "chat", agent.id) as chat:
        chat.wait_for("──")
        chat.type("/diff\r/undo\r")
        chat.wait_for(r"(?s)\n\+theirs.*later edits conflict in: b\.txt")
        write(repo, {"b.txt": "theirs\n"})
        chat.type("/undo\r")
        chat.wait_for(r"Took back the changes to b\.txt")

    assert (repo / "b.txt").read_text() == "b\n"


def test_two_agents_at_once_are_told_apart_as_far_as_they_can_be(hub, repo, squad, model, caplog):
    model.script = by_task(
        slow=[call("run_command", command=f"echo slow > slow.txt; {HANG}"), "Done"],
        quick=[call("write_file", path="quick.txt", content="quick\n"), "Done"],
    )
    slow = squad.start("slow", preset="anvil")
    until((repo / "started.log").exists)
    quick = hub.squad().start("quick", preset="anvil")
    quick.wait(60)
    with pytest.raises(ConflictError, match="still at work"):
        slow.undo()
    (repo / "go.log").touch()
    slow.wait(60)

    with pytest.raises(ConflictError, match=rf"session {quick.id} was also.*them: quick\.txt\. "):
        slow.undo()
    assert "+slow" in slow.diff() and "cannot tell" in caplog.text
    assert quick.undo() == ["quick.txt"]
    assert slow.undo(force=True) == ["slow.txt"]


def test_a_cancelled_command_is_undone(repo, squad, model):
    model.script = one_call("run_command", command=f"rm a.txt; {HANG}")
    agent = squad.start("Go", preset="anvil")
    until((repo / "started.log").exists)
    agent.cancel()
    agent.wait(60)

    assert agent.undo() == ["a.txt"]


def test_what_a_background_command_changes_between_calls_is_in_doubt(repo, squad, model):
    def answer_after_it_wrote(request):
        if request.messages[-1]["role"] != "tool":
            return call("run_command", command=f"echo up; {HANG}; rm a.txt; sleep 60", background=True, wait_for="up")
        (repo / "go.log").touch()
        until(lambda: not (repo / "a.txt").exists())
        return "Done"

    model.script = answer_after_it_wrote
    agent = squad.start("Go", preset="anvil")
    agent.wait(60)

    with pytest.raises(ConflictError, match="background command"):
        agent.undo()
    assert agent.undo(force=True) == ["a.txt"]


def test_it_works_after_a_crash_in_mid_command(fleet):
    repo = make_repo(fleet.workspace, {"a.txt": "a\n", ".gitignore": "*.log\n"})
    write(repo, {"draft.txt": "uncommitted\n"})
    fleet.model.script = one_call("run_command", command=f"git clean -fd; {HANG}")
    worker = fleet.worker()
    agent = fleet.squad().start("Go", preset="anvil")
    until((repo / "started.log").exists)
    worker.kill()

    assert "-uncommitted" in agent.diff()
    fleet.worker()
    agent.wait(60)
    assert agent.undo() == ["draft.txt"]
    assert (repo / "draft.txt").read_text() == "uncommitted\n"


def test_an_isolated_sessions_apply_is_undone(repo, shell):
    before = everything_in(repo)
    agent = shell("echo more >> b.txt")
    assert (agent.diff(), agent.undo()) == (agent.get().patch, [])

    agent.apply()

    assert agent.undo() == ["b.txt"] and everything_in(repo) == before
    assert agent.apply() == ["b.txt"]


@pytest.mark.parametrize("why", ["not in a usable git repository", "exceed the limit of 16 MiB"])
def test_a_session_that_cannot_be_tracked_runs_and_says_so(hub, here, why, caplog):
    if "limit" in why:
        write(make_repo(hub.workspace, {"a.txt": "a"}), {"data": bytes(17 * 2**20)})

    agent = here("touch made")

    assert (hub.workspace / "made").exists() and agent.changed_files() == []
    assert why in caplog.text
    for method in (agent.diff, agent.undo):
        with pytest.raises(InvalidInputError, match=f"not tracked.*{why}"):
            method()
