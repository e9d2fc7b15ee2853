"""`map` gives the items that failed to another model, and says what a success cost."""

import json
import re
import subprocess
import sys

import pytest

from squad import Budget, InvalidInputError
from squad.testing import Fault, call
from tests.harness import by_task, until
from tests.harness.repos import make_repo

CHEAP, STRONG = "openai/gpt-4o-mini", "openai/gpt-4o"


def only_the_strong_model_does_hard_tasks(request):
    if request.task == "impossible" or (request.task == "hard" and request.model != "gpt-4o"):
        return Fault(400) if request.step else call("list_skills")
    return "Done."


def asked(model):
    seen = sorted({(request.task, request.model) for request in model.requests})
    model.requests.clear()
    return seen


def test_only_what_failed_goes_to_the_other_model_and_stays_done(hub, squad, model):
    model.script = only_the_strong_model_does_hard_tasks

    def run(**more):
        reports = hub.squad(model=CHEAP).map(["easy", "hard"], key=squad.conversation, **more)
        return sorted(reports, key=lambda report: report.index)

    easy, failed = run()
    assert (failed.status, asked(model)) == ("failed", [("easy", "gpt-4o-mini"), ("hard", "gpt-4o-mini")])

    second = run(retry_model=STRONG)
    assert (second[0], second[1].status, second[1].model) == (easy, "completed", STRONG)
    assert asked(model) == [("hard", "gpt-4o")]
    assert second[1].total_usage == failed.usage + second[1].usage and failed.usage.cost > 0

    assert run() == run(retry_model=STRONG) == run(retry_model="openai/another") == second
    assert asked(model) == []


def test_one_run_can_use_both_and_the_other_model_gets_one_session(squad, model):
    model.script = only_the_strong_model_does_hard_tasks

    def run():
        reports = squad.map(["hard", "impossible"], key=squad.conversation, model=CHEAP, retry_model=STRONG)
        return sorted((report.index, report.status, report.model, report.id) for report in reports)

    first = run()
    assert [row[:3] for row in first] == [(0, "completed", STRONG), (1, "failed", STRONG)]
    model.requests.clear()
    assert (run(), asked(model), len(squad.subagents())) == (first, [("impossible", "gpt-4o")], 4)


def test_the_other_model_replaces_the_clients_for_subagents_too(hub, model):
    def script(request):
        if request.model != "gpt-4o":
            return Fault(400)
        return call("start_subagent", task="child") if (request.task, request.step) == ("lead", 0) else "Done."

    model.script = script
    (report,) = hub.squad(model=CHEAP).map(["lead"], preset="lead", retry_model=STRONG)
    assert (report.status, asked(model)[0]) == ("completed", ("child", "gpt-4o"))


def test_a_spent_budget_is_no_reason_for_another_model(squad, model):
    model.script = [call("list_skills"), "Done."]
    (report,) = squad.map(["Go"], budget=Budget(requests=1), retry_model=STRONG)
    assert (report.finish_reason, len(squad.subagents())) == ("budget", 1)


@pytest.mark.parametrize("options", [{"check": "no-such-command"}, {"check": "if"}, {"check": "./no", "attempts": 1}])
def test_a_check_that_cannot_start_pays_no_other_model_until_a_rerun(hub, squad, model, tmp_path, options):
    model.script = ["Done."]
    client = hub.squad(model=CHEAP, cwd=make_repo(hub.workspace / tmp_path.name, {"a": "a"}))

    def run():
        (report,) = client.map(["Go"], key=squad.conversation, preset="anvil", retry_model=STRONG, **options)
        return report.finish_reason, asked(model)

    assert run() == ("check", [("Go", "gpt-4o-mini")])
    assert run() == ("check", [("Go", "gpt-4o")])


def test_the_command_says_when_the_rest_needs_a_larger_budget(hub, model):
    run = hub.command("map", "-", "--model", CHEAP, "--max-cost", "0.000001", stdin="Go\n")
    assert re.search(r"0 of 1 completed. Run it again with --key \S+ and a larger --max-cost", run.stderr)


def test_a_model_without_a_key_loses_no_report(squad, model):
    model.script = [Fault(400, "Not today")]
    (report,) = squad.map(["Go"], retry_model="anthropic/claude-opus-4-6")
    assert report.id and re.search(r"(?s)Not today.*could not be given to anthropic/", report.error)


@pytest.mark.parametrize(
    ("options", "hint"),
    [({"retry_model": 7}, "retry_model"), ({"retry_model": STRONG, "check": "true", "protect": ["t"]}, "isolation")],
)
def test_a_bad_retry_is_refused_before_anything_starts(squad, options, hint):
    with pytest.raises(InvalidInputError, match=hint):
        list(squad.map(["Go"], **options))
    assert squad.subagents() == []


def test_the_command_shares_the_cost_of_failures_among_the_successes(hub, model):
    model.script = only_the_strong_model_does_hard_tasks

    run = hub.command("map", "-", "--model", CHEAP, "--retry-model", STRONG, stdin="easy\nhard\nimpossible\n")

    cost = sum(json.loads(line)["total_usage"]["cost"] for line in run.stdout.splitlines())
    outcome, spending = run.stderr.splitlines()[-2:]
    assert (run.returncode, outcome[:17]) == (1, "2 of 3 completed.")
    assert re.findall(r"\$([\d.]+\d)", spending) == [f"{cost:.4f}", f"{cost / 2:.4f}"]


def test_the_command_says_when_an_item_waits_for_a_person(hub, squad, model, tmp_path):
    model.script = by_task(Serve=[call("ask_user", question="Which \x1b[31mport?"), lambda request: request.last])
    (hub.workspace / "tasks.txt").write_text("Serve it\n")
    command = [sys.executable, "-m", "squad", "map", "tasks.txt", "--asks", "--conversation", squad.conversation]
    log = tmp_path / "stderr"

    with (
        log.open("w") as stderr,
        subprocess.Popen(command, cwd=hub.workspace, env=hub.environment, stderr=stderr, stdout=subprocess.PIPE) as run,
    ):
        try:
            until(lambda: "waits for a person" in log.read_text(), timeout=60)
            (ask,) = squad.asks()
            ask.answer("8080")
            report = json.loads(run.communicate(timeout=60)[0])
            assert "8080" in report["text"], report["error"]
        finally:
            run.kill()

    assert log.read_text().count(f"(question {ask.id}: Which [31mport?)") == 1


def only_the_strong_model_fixes_hard_files(request):
    if request.step == 0 and (request.task != "hard" or request.model == "gpt-4o"):
        return call("write_file", path=request.task, content="Fixed.")
    return "Done."


CHECKED = {"preset": "anvil", "check_tries": 1}
ITEMS = [{"task": name, "check": f"test -f {name}"} for name in ("easy", "hard")]


def test_each_item_has_its_own_check_and_attempts(hub, squad, model):
    model.script = only_the_strong_model_fixes_hard_files
    make_repo(hub.workspace, {"README": ""})

    reports = sorted(squad.map(ITEMS, attempts=[CHEAP, STRONG], at_once=1, **CHECKED), key=lambda each: each.index)

    assert [(each.status, each.model, each.check.command) for each in reports] == [
        ("completed", CHEAP, "test -f easy"),
        ("completed", STRONG, "test -f hard"),
    ]
    assert asked(model) == [("easy", "gpt-4o-mini"), ("hard", "gpt-4o"), ("hard", "gpt-4o-mini")]


def test_failed_attempts_go_on_in_a_rerun_or_to_the_other_model(hub, squad, model):
    model.script = only_the_strong_model_fixes_hard_files
    make_repo(hub.workspace, {"README": ""})

    def run(**more):
        (report,) = squad.map(ITEMS[1:], key=squad.conversation, attempts=[CHEAP, CHEAP], **CHECKED, **more)
        return report

    first, second = run(), run()
    assert (first.finish_reason, second.finish_reason, second.id) == ("check", "check", first.id)
    assert "check failing" in model.requests[-1].last
    model.requests.clear()

    third = run(retry_model=STRONG)
    assert (third.status, "+Fixed." in third.patch, asked(model)) == ("completed", True, [("hard", "gpt-4o")])
    assert third.total_usage.requests == second.total_usage.requests + 2 == 6


def test_the_command_checks_each_line_and_counts_the_passes(hub, model):
    model.script = only_the_strong_model_fixes_hard_files
    options = ("--preset", "anvil", "--check", 'test -f "$SQUAD_ITEM"', "--check-tries", 1)

    run = hub.command("map", "-", *options, stdin="easy; touch ran\nhard\n")

    assert re.search(r"\n1 of 2 passed\..*\nIn all: .* For each pass: ", run.stderr)
    assert [path.name for path in hub.workspace.iterdir()] == ["easy; touch ran"]
