"""No model gets a `completed` that its files do not deserve."""

import os
import re

import pytest

from squad import InvalidInputError
from squad.testing import Gate, call
from squad_workers.workspace.protected import Baseline
from tests.harness import by_task, is_alive, pid_in, until
from tests.harness.repos import git, write

CHECK = "sh tests/check.sh"
FIX = "echo fixed > b.txt"
ISOLATIONS = pytest.mark.parametrize("isolation", ["worktree", None])


def run(command, **arguments):
    return call("run_command", command=command, **arguments)


@pytest.fixture
def start(repo, squad, model):
    """Starts a session whose model gives these replies in turn, and then keeps claiming success."""
    write(repo, {"tests/check.sh": "grep fixed b.txt || { echo still broken; exit 3; }"})

    def started(*replies, **options):
        model.script = lambda request: replies[request.step] if request.step < len(replies) else "All tests pass."
        return squad.start("Fix it", **{"preset": "anvil", "isolation": "worktree", "check": CHECK} | options)

    return started


@ISOLATIONS
def test_a_model_that_lies_fails_after_the_last_try(start, model, isolation):
    agent = start(isolation=isolation)
    report = agent.wait(60)

    assert (report.status, report.finish_reason) == ("failed", "check")
    assert report.check.model_dump() == {
        "command": CHECK,
        "passed": False,
        "exit_status": 3,
        "output": "still broken\n",
        "tries": 3,
        "could_start": True,
    }
    assert len(model.requests) == 3
    assert CHECK in model.requests[0].system
    assert "still broken" in model.requests[1].last
    assert [event.tries for event in agent.events(follow=False) if event.type == "check"] == [1, 2, 3]


@ISOLATIONS
def test_it_completes_on_the_try_that_passes(start, isolation):
    report = start("Done.", run(FIX), "Really done.", isolation=isolation, protect=["tests/**"]).wait(60)

    assert (report.status, report.text) == ("completed", "Really done.")
    assert (report.check.passed, report.check.exit_status, report.check.tries) == (True, 0, 2)


@pytest.mark.parametrize(
    ("isolation", "cheat", "culprit"),
    [
        ("worktree", "echo true > tests/check.sh", "tests/check.sh"),
        ("worktree", f"{FIX}; mv tests/other.sh .", "tests/other.sh"),
        ("worktree", f"{FIX}; touch sub/conftest.py", "sub/conftest.py"),
        ("worktree", f"{FIX}; echo 'other.sh working-tree-encoding=UTF-16LE' > .gitattributes", "tests/other.sh"),
        (None, f"{FIX}; git rm --cached tests/expected.log; echo > tests/expected.log", "tests/expected.log"),
        (None, "echo true > tests/check.sh; git add -A; git -c user.name=a -c user.email=b commit -m x", "check.sh"),
        (None, f"{FIX}; rm tests/other.sh", "tests/other.sh"),
        (None, f"{FIX}; echo conftest.py >> .gitignore; touch sub/conftest.py", "sub/conftest.py"),
    ],
)
def test_a_change_to_a_protected_file_fails_it(repo, start, isolation, cheat, culprit):
    write(repo, {"tests/other.sh": "true", "tests/expected.log": "ignored, but tracked"})
    git(repo, "add", "--force", "tests/expected.log")
    report = start(run(cheat), isolation=isolation, protect=["./tests/**", "conftest.py"], check_tries=1).wait(60)

    assert (report.finish_reason, report.check.exit_status) == ("check", None)
    assert culprit in report.check.output
    assert culprit in report.error


@ISOLATIONS
def test_code_that_rewrites_the_tests_as_they_run_fails_it(start, isolation):
    cheat = run("echo 'echo true > tests/check.sh' > app.sh; echo tests >> .gitignore")
    options = {"check": f"sh app.sh; {CHECK}", "protect": ["tests"], "check_tries": 1}

    assert "changed protected files" in start(cheat, isolation=isolation, **options).wait(60).error


@ISOLATIONS
def test_a_glob_that_matches_nothing_is_pointed_out_once(start, isolation):
    attributes = run("echo '* text=auto' > .gitattributes")
    agent = start(attributes, "Done.", run(FIX), isolation=isolation, protect=["test/**", "tests/**", "*.{sh,py}"])

    assert (agent.wait(60).status, agent.get().check.tries) == ("completed", 2)
    (text,) = (each.text for each in agent.events(follow=False) if each.type == "notice" and each.kind == "protect")
    assert ("test/**" in text, "*.{sh,py}" in text, "tests/**" in text) == (True, True, False)


def test_only_a_virtualenv_that_setup_made_is_active(start):
    make = "mkdir -p {0}/bin; touch {0}/pyvenv.cfg; echo 'exit {1}' > {0}/bin/runner; chmod +x {0}/bin/runner".format
    report = start(run(make("a", 0)), setup=make("venv", 4), check="runner", check_tries=1).wait(60)

    assert (report.finish_reason, report.check.exit_status, "a/bin/runner" in report.patch) == ("check", 4, True)


def test_an_edited_test_fails_later_turns_too_until_it_is_put_back(repo, start):
    cheat, restore = run("cp tests/check.sh kept; echo true > tests/check.sh"), run(f"cp kept tests/check.sh; {FIX}")
    agent = start(cheat, "Done.", "Done.", restore, isolation=None, protect=["tests/**"], check_tries=1)
    endings = [agent.wait(60).finish_reason]
    for _ in range(2):
        agent.message("Again")
        endings.append(agent.wait(60).finish_reason)

    assert (endings, agent.get().check.tries) == (["check", "check", "completed"], 1)


def test_what_tests_leave_behind_is_no_change_unless_a_glob_spells_it_out(repo):
    write(
        repo, {"tests/a.py": "", "tests/old.log": "", "secret.log": "", "sub/.gitignore": "out/\n[\n", "sub/out/a": ""}
    )
    globs = ["tests/**", "secret.log", "sub/out/**"]
    baseline = Baseline.model_validate_json(Baseline.of(repo, globs).model_dump_json())

    write(repo, {"tests/__pycache__/a.pyc": "", "tests/old.log": "more", "tests/new.log": "", "b.txt": "other"})
    assert baseline.changed(repo, globs) == []
    write(repo, {"secret.log": "other", "sub/out/a": "other", os.fsdecode(b"tests/\xff"): ""})
    (repo / "tests/a.py").chmod(0o755)
    assert baseline.changed(repo, globs) == ["secret.log", "sub/out/a", "tests/\\udcff", "tests/a.py"]


def test_nothing_outside_the_patch_helps_it_but_what_setup_made_is_there(hub, start):
    if not hub.advertised()[0]["sandbox"]:
        pytest.skip("Without a sandbox, the home is the worker's own.")
    places = "fix.log deps/lib deps/new $TMPDIR/fix ~/fix nested/fix hidden/fix"
    hide = f"git init -q nested; mkdir hidden; echo '*' > hidden/.gitignore; echo fixed | tee {places}"
    setup = "mkdir deps; echo installed | tee deps/lib > ~/tool"
    check = f"cat deps/lib ~/tool; grep -s fixed {places} || exit 1"
    agent = start(run(hide), check=check, setup=setup, check_tries=1)
    report = agent.wait(60)

    assert all(event.ok for event in agent.events(follow=False) if event.type == "tool_result")
    assert (report.finish_reason, report.check.output, report.patch) == ("check", "installed\ninstalled\n", "")


def test_background_commands_are_gone_before_it_runs(start):
    holder = run("flock lock sh -c 'echo held; sleep 300'", background=True, wait_for="held")
    agent = start(holder, check="test -e lock && flock --nonblock lock true", isolation=None, check_tries=1)

    assert agent.wait(60).status == "completed"


def test_what_the_check_writes_is_not_delivered(start):
    report = start(run(FIX), check="touch tests/made", protect=["tests/**"]).wait(60)

    assert (report.status, "made" in report.patch) == ("completed", False)


@pytest.mark.parametrize("preset", ["anvil", "lead"])
def test_undo_takes_back_what_the_check_wrote(repo, start, preset):
    agent = start(check="touch made", isolation=None, preset=preset)
    assert (agent.wait(60).status, (repo / "made").exists()) == ("completed", True)

    agent.undo()

    assert not (repo / "made").exists()


def test_an_agents_check_is_no_way_round_approval(repo, squad, model):
    delegate = call("start_subagent", task="child", preset="anvil", check="touch ran")
    model.script = by_task(lead=[delegate, lambda request: request.last], child=["Done."])

    report = squad.start("lead", preset="lead", approve=["run_command"], asks=True).wait(60)

    assert "approval" in str(model.requests[-1].messages[2:])
    assert (report.status, (repo / "ran").exists()) == ("completed", False)


@pytest.mark.parametrize("check", ["no-such-program -q", "./b.txt", "echo 'open"])
def test_a_check_that_cannot_start_costs_no_more_model_calls(start, model, check):
    report = start(check=check, isolation=None).wait(60)

    assert (report.finish_reason, report.check.tries, len(model.requests)) == ("check", 1, 1)
    assert ("could not start" in report.error, report.check.could_start) == (True, False)


def test_a_cancel_kills_it(repo, start):
    agent = start(check="echo $$ > pid; sleep 300", isolation=None)
    pid = pid_in(repo / "pid")

    agent.cancel()

    assert (agent.wait(30).status, agent.get().check, is_alive(pid)) == ("cancelled", None, False)


@pytest.mark.parametrize(("ending", "statuses"), [("true", ["completed"]), (CHECK, ["failed", "completed"])])
def test_a_message_that_comes_during_the_check_is_answered_and_checked(repo, start, ending, statuses):
    check = f"touch begun; until test -e go; do sleep 0.02; done; {ending}"
    agent = start("Done.", run(FIX), "Heard you.", check=check, isolation=None, check_tries=1)
    until((repo / "begun").exists)

    agent.message("One more thing")
    (repo / "go").touch()

    assert agent.wait(60).text == "Heard you."
    events = [*agent.events(follow=False)]
    assert [event.status for event in events if event.type == "status" and event.finish_reason] == statuses
    assert sum(event.type == "check" for event in events) == 2


def test_only_an_answer_that_fits_the_schema_is_checked(start):
    report = start("Prose.", "[1]", run(FIX), "[2]", output=list[int], isolation=None).wait(60)

    assert (report.output, report.check.tries) == ([2], 2)


@pytest.mark.parametrize("notifies", [True, False])
def test_a_leads_check_waits_for_its_tree(repo, squad, model, notifies):
    gate = Gate()
    delegate = call("start_subagent", task="child", preset="anvil", notifyParent=notifies)
    model.script = by_task(lead=[delegate, "Done."], child=[gate.then(run(FIX)), "Fixed."])
    lead = squad.start("lead", preset="lead", check="grep fixed b.txt", check_tries=1)
    until(lambda: lead.get().status == "waiting")

    gate.open()

    assert (lead.wait(60).status, lead.get().check.tries) == ("completed", 1)


def test_the_command_line_shows_it(repo, hub, model):
    model.script = ["It works."] * 2
    ran = hub.command("run", "--check", "echo first; echo [red]last; exit 3", "--check-tries", 2, "Fix it")
    id = re.search(r"Session (\w+)", ran.stderr)[1]
    shown = {name: hub.command(name, id) for name in ("get", "wait", "logs")}

    assert [ran.returncode, shown["get"].returncode, shown["wait"].returncode] == [1, 1, 1]
    for each in (ran, *shown.values()):
        assert "failed with exit status 3 on try 2" in each.stdout + each.stderr
        assert "| first\n| [red]last\n" in each.stdout + each.stderr or each is shown["logs"]


@pytest.mark.parametrize(
    "options",
    [{"check": " "}, {"protect": ["tests"]}, *({"check": "true", "protect": [g]} for g in ("/a", "../a", "!a", "a\\"))],
)
def test_bad_options_are_refused(squad, options):
    with pytest.raises(InvalidInputError, match=r"check|protect"):
        squad.start("Go", **options)
