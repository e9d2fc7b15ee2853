"""A fork goes on from a step of another session, which never changes."""

import re

import pytest

from squad import Budget, ConflictError, InvalidInputError, NotFoundError
from squad.testing import Gate, Reply, call
from tests.harness import fail_then, until
from tests.harness.repos import make_repo

LOOK = call("list_handoffs")


def write(name, content):
    return call("write_file", path=name, content=content)


def finished(agent):
    report = agent.wait(60)
    assert report.status == "completed", report.error
    return agent


def stored(hub, agent):
    client = hub.redis.client
    keys = client.keys(f"squad:*:{agent.id}")
    return {key: client.dump(key) for key in keys if not key.startswith(b"squad:forks:")}


def notices(agent):
    return [event.kind for event in agent.events(follow=False) if event.type == "notice"]


def test_each_step_can_be_forked_and_the_original_never_changes(hub, squad, model, caplog):
    model.script = [[LOOK, LOOK], "First.", LOOK, "Second."]
    original = finished(squad.start("Go", label="scout", metadata={"row": 1}, effort="low"))
    original.message("More")
    transcript, before = finished(original).transcript(), stored(hub, original)
    model.script = lambda request: f"Heard {request.last}"

    for step, length in {0: 1, 1: 4, 2: 5, 3: 8, 4: 9, None: 9}.items():
        fork = finished(original.fork("this", step=step))

        *past, note, text, answer = fork.transcript()
        assert (past, text["content"], answer["content"]) == (transcript[:length], "this", "Heard this")
        assert "files are as they are today" in note["content"]
        assert (model.requests[-1].system, len(model.requests[-1].messages)) == (model.requests[0].system, length + 3)
        report = fork.get()
        assert (report.task, report.label, report.metadata, report.usage.requests) == ("Go", "scout", {"row": 1}, 1)
    assert "fork_files" in notices(fork)
    assert [event.text for event in fork.events(text=True) if event.type == "text"] == ["Heard this"]
    assert "files are today's" in caplog.text
    assert stored(hub, original) == before
    assert [steer.report.task for steer in squad.steers(30)] == ["Go"] * 8


def test_without_a_text_it_goes_on_or_keeps_the_answer(squad, model):
    model.script = [LOOK, "First.", "Later."]
    original = finished(squad.start("Go"))

    again, same = original.fork(step=1).wait(30), finished(original.fork())

    assert (again.text, again.usage.requests) == ("First.", 1)
    assert (same.get().text, same.get().usage.requests, same.transcript()) == ("First.", 0, original.transcript())
    same.message("More")
    assert same.wait(30).text == "Later."
    note, message = model.requests[-1].messages[-2:]
    assert ("as they are today" in note["content"], message["content"]) == (True, "More")


def test_a_reply_that_was_cut_off_is_not_taken_for_an_answer(squad, model):
    model.script = [Reply("Half a", finish_reason="length"), "Whole."]
    original = squad.start("Go")
    assert original.wait(30).finish_reason == "max_tokens"

    assert original.fork().wait(30).text == "Whole."


def test_the_open_calls_of_a_running_session_are_not_run_again(hub, squad, model):
    slow = call("run_command", command="echo ran >> log; until [ -e go ]; do sleep 0.05; done")
    model.script = [[LOOK, slow, call("run_command", command="echo next >> log")], "Done."]
    original = squad.start("Go", preset="anvil")
    until((hub.workspace / "log").exists)

    fork = finished(original.fork())

    assert ["not run again" in result for result in model.requests[-1].results] == [False, True, True]
    assert (original.get().status, (hub.workspace / "log").read_text()) == ("running", "ran\n")
    (hub.workspace / "go").touch()
    assert finished(original).transcript()[:3] == fork.transcript()[:3]
    assert (hub.workspace / "log").read_text() == "ran\nnext\n"


def test_an_isolated_fork_has_the_files_of_its_step_and_so_has_its_own_fork(hub, squad, model):
    repo = make_repo(hub.workspace, {"a.txt": "zero\n"})
    model.script = [write("a.txt", "one\n"), LOOK, write("a.txt", "three\n"), "Done."]
    original = finished(squad.start("Go", preset="anvil", isolation="worktree"))
    (repo / "a.txt").write_text("today\n")
    answers = {"read": call("read_file", path="a.txt"), "add": write("b.txt", "added\n")}
    model.script = lambda request: answers.get(request.last, request.last)

    def read(agent, step):
        report = agent.fork("read", step=step).wait(60)
        return re.search("zero|one|three|today", report.text)[0], re.findall(r"(?m)^\+(\w+)", report.patch)

    assert [read(original, step) for step in (0, 2, 3)] == [("zero", []), ("one", ["one"]), ("three", ["three"])]
    fork = finished(original.fork("add", step=1))
    assert [read(fork, step) for step in (0, 1, 2)] == [("zero", []), ("one", ["one"]), ("one", ["one", "added"])]
    assert "fork_files" not in notices(fork)
    (repo / "a.txt").write_text("zero\n")
    assert (fork.apply(), (repo / "a.txt").read_text()) == (["a.txt", "b.txt"], "one\n")
    assert "+three" in original.get().patch
    assert (fork.diff(), fork.undo()) == (fork.get().patch, ["a.txt", "b.txt"])


def test_a_fork_can_be_isolated_from_a_shared_directory(hub, squad, model):
    repo = make_repo(hub.workspace, {"a.txt": "a\n"})
    model.script = [write("b.txt", "b\n"), "Done.", write("c.txt", "c\n"), "Done too."]
    original = finished(squad.start("Go", preset="anvil"))

    report = original.fork("More", isolation="worktree").wait(60)

    assert (re.findall(r"(?m)^\+(\w+)", report.patch), (repo / "c.txt").exists()) == (["c"], False)
    assert "private checkout" in model.requests[-1].system


def test_a_fork_sees_the_summary_of_its_time_and_logs_number_its_steps(hub, squad, model):
    steps = fail_then(LOOK, "", *(Reply(f"Step{number} " + "word " * 1500, [LOOK]) for number in range(2, 9)), "Done.")
    summaries, seen_after = (f"Summary {number}." for number in range(99)), {}

    def summary_in(request):
        return re.findall(r"Summary \d+", str(request.messages))

    def script(request):
        if not request.tools:
            return next(summaries)
        step = max(map(int, re.findall(r"Step(\d)", str(request.messages))), default=len(request.results))
        seen_after[step] = summary_in(request)
        return steps(request)

    model.script, model.window = script, 8000
    original = finished(squad.start("Go", label="scout"))
    assert len({str(summary) for summary in seen_after.values()}) >= 3
    model.script = lambda request: "Done."

    for step, summary in seen_after.items():
        model.requests.clear()
        finished(original.fork("Again", step=step))
        assert summary_in(model.requests[0]) == summary
        assert f"Step{step + 1}" not in str([request.messages for request in model.requests])

    logs = hub.command("logs", original.id).stdout
    assert re.findall(r"step (\d) +\[scout\] said: Step(\d)", logs) == [(str(n), str(n)) for n in range(2, 9)]
    assert re.search(r"step 1 +\[scout\] list_handoffs\n", logs)
    forked = hub.command("fork", original.id, "Again", "--step", "1", "--label", "twin", "--max-requests", "5")
    logs = hub.command("logs", forked.stdout.strip(), "--follow").stdout
    assert "files are today's" in forked.stderr
    assert f"forked from {original.id} after step 1" in logs
    assert re.search(r"step 2 +\[twin\] said: Done", logs)


def test_options_replace_the_originals(squad, model):
    thought = Reply("", [LOOK], extra={"reasoning_content": "Signed by a"})
    model.script = [thought, "Done.", '{"ok": true}', "Over the budget."]
    original = finished(squad.start("Go", model="openai/a", instructions="Be kind.", budget=Budget(requests=2)))

    finished(original.fork("Same"))
    assert "Signed by a" in str(model.requests[-1].messages)
    report = original.fork("Other", model="openai/b", instructions="Be brief.", output=dict[str, bool]).wait(30)
    request = model.requests[-1]
    assert (report.output, request.model, "Signed by a" in str(request.messages)) == ({"ok": True}, "b", False)
    assert "Be kind.\n\nBe brief." in request.system
    assert finished(original.fork("Edit", preset="anvil")).get().preset == "anvil"
    assert ("write_file" in model.requests[-1].tools, model.requests[-1].model) == (True, "a")

    model.script = lambda request: LOOK
    capped = original.fork("Loop").wait(30)
    assert (capped.finish_reason, capped.usage.requests) == ("budget", 2)


def test_a_fork_at_an_answer_must_pass_its_check(hub, squad, model):
    make_repo(hub.workspace, {"a.txt": "a\n"})
    model.script = lambda request: write("b.txt", "b\n") if request.step == 0 else "Done."
    original = finished(squad.start("Go", preset="anvil", isolation="worktree"))

    passed, failed = (original.fork(check=f"test -e {name}", check_tries=1) for name in ("b.txt", "c.txt"))

    assert (passed.wait(60).status, passed.get().check.passed, passed.get().usage.requests) == ("completed", True, 0)
    assert failed.wait(60).finish_reason == "check"


def test_a_fork_does_not_pardon_a_change_to_a_protected_file(hub, squad, model):
    (hub.workspace / "test.txt").write_text("strict\n")
    model.script = [call("run_command", command="echo lax > test.txt"), "Done.", "Done again."]
    original = squad.start("Go", preset="anvil", check="true", check_tries=1, protect=["test.txt"])
    assert original.wait(60).finish_reason == "check"

    assert original.fork("Again").wait(60).finish_reason == "check"
    for change in ({"protect": ["test.txt", "more.txt"]}, {"isolation": "worktree"}, {"cwd": hub.workspace.parent}):
        with pytest.raises(InvalidInputError, match="may have changed protected files"):
            original.fork(**change)
    assert original.fork(protect=[]).wait(60).status == "completed"


def test_a_fork_of_a_session_that_passed_can_protect_more_and_a_preset_only_adds(hub, squad, model):
    preset = "---\ntools: [write_file]\nprotect: [more.txt]\n---\nBe careful.\n"
    make_repo(hub.workspace, {"test.txt": "strict\n", ".squad/agents/careful.md": preset})
    model.script = ["Done.", write("test.txt", "lax\n"), "Done again."]
    original = finished(squad.start("Go", preset="anvil", check="true", check_tries=1, protect=["test.txt"]))

    report = original.fork("Again", preset="careful", isolation="worktree").wait(60)

    assert "protected files have changed: test.txt" in report.error


def test_a_session_of_attempts_is_forked_at_its_winner(hub, squad, model):
    make_repo(hub.workspace, {"a.txt": "a\n"})
    model.script = [write("b.txt", "b\n"), "Done.", "Forked."]
    won, lost = (squad.start("Go", preset="anvil", attempts=1, check=f"test -e {n}.txt", check_tries=1) for n in "bc")

    report = finished(won).fork("More").wait(60)

    assert (report.text, report.check.passed, report.patch) == ("Forked.", True, won.get().patch)
    (loser,) = lost.wait(60).attempts
    with pytest.raises(ConflictError, match="its own id"):
        lost.fork("More")
    assert squad.subagent(loser.id).fork(check=None).wait(60).status == "completed"


def test_what_cannot_apply_is_refused(hub, squad, model):
    make_repo(hub.workspace, {"a.txt": "a\n"})
    model.script = ["Done."]
    original = finished(squad.start("Go", isolation="worktree"))

    for arguments, complaint in [
        *(({"step": step}, "from 0, for its task alone, to 1") for step in (2, -1, True, "1", 0.5)),
        ({"text": " "}, "empty"),
        ({"text": 5}, "text"),
        ({"files": ["a.txt"]}, "a text too"),
        ({"cwd": hub.workspace}, "cwd cannot apply"),
        ({"base": original.id}, "base cannot apply"),
        ({"isolation": None}, "isolated too"),
        ({"attempts": 2, "check": "true"}, "no attempts"),
        ({"label": ""}, "label"),
        ({"colour": "red"}, "no option 'colour'"),
    ]:
        with pytest.raises(InvalidInputError, match=complaint):
            original.fork(**arguments)
    assert len(squad.subagents()) == 1


def test_a_fork_lives_and_goes_with_the_originals_conversation(hub, squad, model):
    gate = Gate()
    model.script = ["Done.", gate.then("Forked.")]
    original = finished(squad.start("Go"))

    with hub.squad() as other:
        handle = other.subagent(original.id)
        fork = handle.fork("More", key=original.id)
        assert handle.fork("More", key=original.id).id == fork.id
        other.delete()
        with pytest.raises(ConflictError):
            squad.delete()
        assert hub.redis.client.zscore("squad:expiry", squad.conversation) is None
        gate.open()
        assert (fork.wait(30).text, fork.get().conversation) == ("Forked.", squad.conversation)
        squad.delete()
        with pytest.raises(NotFoundError):
            handle.fork("More")
    assert not stored(hub, fork) | stored(hub, original)


@pytest.mark.parametrize(("isolation", "count"), [(None, 100), ("worktree", 5)])
def test_a_hundred_forks_of_a_megabyte_add_at_most_five(hub, squad, model, isolation, count):
    """Checkouts are slow, so there are fewer isolated forks, with as much room for each."""

    def used():
        client = hub.redis.client
        names = {squad.conversation, *(report.id for report in squad.subagents(patches=False))}
        keys = [key for key in client.keys("squad:*") if key.decode().rpartition(":")[2] in names]
        return sum(client.memory_usage(key, samples=0) for key in keys)

    make_repo(hub.workspace, {"a.txt": "a\n"})
    bulk = "".join(f"{number * 2654435761 % 2**32:08x}\n" for number in range(56_000))
    model.script = [write("bulk.txt", bulk), "Done.", *([write("a.txt", "é\n")] if isolation else []), "Forked."]
    original = finished(squad.start(bulk, preset="anvil", isolation=isolation))
    # The first fork stores the patch that the others share.
    patch = finished(original.fork("More")).get().patch
    before = used()

    forks = [original.fork("More") for _ in range(count)]

    assert {(report.text, report.patch) for report in (fork.wait(120) for fork in forks)} == {("Forked.", patch)}
    assert len(model.requests[-1].task) == len(bulk) > 500_000
    assert used() - before <= 50_000 * count
    if isolation:
        assert patch.endswith(original.get().patch) and "+é\n" in patch
        assert [steer.report.patch for steer in squad.steers(30)][1:] == [patch] * (count + 1)
