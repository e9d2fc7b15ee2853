"""`map` gives the items that failed to another model, and says what a success cost."""

import json
import re
import subprocess
import sys

import pytest

from squad import Budget, InvalidInputError
from squad.testing import Fault, call
from tests.harness import by_task, until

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
