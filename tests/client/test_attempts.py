"""Several sessions try one task, and the first whose check passes wins."""

import json

import pytest

from squad import Budget, ConflictError, InvalidInputError, NoRouteError
from squad.testing import Hang, call
from tests.harness import until
from tests.harness.repos import git, make_repo, write

CHECK = {"preset": "anvil", "check": "cat answer; grep -q right answer", "check_tries": 1}


def by_model(request):
    """A model writes its own name as the answer, or the latest thing that it was told to."""
    if request.model == "stuck":
        return Hang()
    if request.messages[-1]["role"] == "tool":
        return f"Done by {request.model}."
    told = request.last.partition("Write ")[2]
    return call("run_command", command=f"echo {told or request.model} > answer")


def models(*names):
    return [f"openai/{name}" for name in names]


def outcomes(report):
    return [(attempt.finish_reason, attempt.won) for attempt in report.attempts]


def asked(model):
    return [request.model for request in model.requests]


@pytest.fixture
def repo(hub, model):
    model.script = by_model
    return make_repo(hub.workspace, {"answer": "none\n"})


def test_the_winners_work_becomes_its_own_and_the_others_are_stopped(squad, model, repo):
    agent = squad.start("Fix it", attempts=models("stuck", "right"), **CHECK)
    report = agent.wait(30)

    assert (report.status, report.text, report.model) == ("completed", "Done by right.", "openai/right")
    assert outcomes(report) == [("cancelled", False), ("completed", True)]
    assert (report.check.passed, report.check.output.strip()) == (True, "right")
    assert (report.usage.requests, report.total_usage.requests) == (0, 2)
    until(lambda: all(request.aborted for request in model.requests if request.model == "stuck"))
    assert [steer.session_id for steer in squad.steers()] == [agent.id]
    assert "+right" in agent.diff() and agent.diff() == report.patch
    assert agent.transcript() == squad.subagent(report.attempts[1].id).transcript()
    assert (repo / "answer").read_text() == "none\n"

    model.script = ["Nothing to do."]
    assert squad.start("Look", base=agent.id, **CHECK).wait(30).status == "completed"
    assert agent.apply() == ["answer"] and (repo / "answer").read_text() == "right\n"


def test_in_turn_a_later_model_is_paid_for_only_after_a_failure_and_needs_no_producer(hub, squad, model, repo):
    with hub.squad() as producer:
        id = producer.start("Fix it", attempts=models("wrong", "right", "dear"), at_once=1, **CHECK).id
    write(repo, {"answer": "changed since\n"})

    report = squad.subagent(id).wait(30)

    assert outcomes(report) == [("check", False), ("completed", True)]
    assert asked(model) == ["wrong", "wrong", "right", "right"]
    assert "-none\n+right" in report.patch


def test_a_message_or_a_fork_goes_on_from_the_winner(squad, model, repo):
    model.script = lambda request: '{"n": 1}' if request.messages[-1]["role"] == "tool" else by_model(request)
    agent = squad.start("Fix it", attempts=models("wrong", "right"), at_once=1, output=dict[str, int], **CHECK)
    assert agent.wait(30).output == {"n": 1}

    fork = agent.fork("Write forked right").wait(30)
    assert (fork.status, fork.model, "+forked right" in fork.patch) == ("completed", "openai/right", True)

    agent.message("Write still right")
    report = agent.wait(30)
    assert (report.status, "+still right" in report.patch) == ("completed", True)

    agent.message("Write nonsense")
    report = agent.wait(30)
    assert (report.finish_reason, report.check.passed, report.output) == ("check", False, None)
    assert asked(model).count("wrong") == 2


def test_a_fork_of_it_or_of_an_attempt_keeps_the_options_that_it_was_given(hub, squad, repo):
    agent = squad.start("Write right", attempts=1, label="fix", metadata={"n": 1}, timeout=90, inbox="box", **CHECK)
    (attempt,) = agent.wait(30).attempts

    for id, label in ((agent.id, "fix"), (attempt.id, "attempt 1")):
        report = squad.subagent(id).fork().wait(30)
        assert (report.status, report.label, report.metadata) == ("completed", label, {"n": 1})
        assert hub.redis.client.hmget(f"squad:session:{report.id}", "timeout", "mailbox") == hub.redis.client.hmget(
            f"squad:session:{agent.id}", "timeout", "mailbox"
        )


def test_when_none_passes_each_check_and_patch_is_kept_and_a_message_tries_again(hub, squad, repo):
    agent = squad.start("Fix it", attempts=models("one", "two"), at_once=1, **CHECK)
    report = agent.wait(30)

    assert (report.status, report.finish_reason, report.patch) == ("failed", "check", "")
    assert [attempt.check.output.strip() for attempt in report.attempts] == ["one", "two"]
    assert all(attempt.id in report.error for attempt in report.attempts)
    assert "+two" in squad.subagent(report.attempts[1].id).diff()
    for use in (agent.apply, agent.fork, lambda: squad.start("Go on", base=agent.id)):
        with pytest.raises(ConflictError, match="No attempt"):
            use()
    assert f"attempt 2     {report.attempts[1].id} on openai/two, failed: " in hub.command("get", agent.id).stdout
    assert report.attempts[1].id in hub.command("diff", agent.id).stderr

    agent.message("Write right")
    assert outcomes(agent.wait(30)) == [("completed", True), ("check", False)]


def test_a_check_that_cannot_start_stops_them_all_and_starts_no_more(squad, model, repo):
    options = CHECK | {"check": "no-such-command", "check_tries": 3}

    report = squad.start("Fix it", attempts=models("stuck", "right", "dear"), at_once=2, **options).wait(30)

    assert (report.finish_reason, outcomes(report)) == ("check", [("cancelled", False), ("check", False)])
    assert (report.check.exit_status, "Correct the command" in report.error) == (127, True)
    assert (asked(model).count("right"), "dear" in asked(model)) == (2, False)


def test_one_budget_covers_them_all(squad, model, repo):
    report = squad.start("Fix it", attempts=3, at_once=1, budget=Budget(requests=3), **CHECK).wait(30)

    assert [attempt.finish_reason for attempt in report.attempts] == ["check", "budget", "budget"]
    assert (report.finish_reason, report.total_usage.requests, len(model.requests)) == ("budget", 3, 3)


@pytest.mark.parametrize("reason", ["cancelled", "timeout"])
def test_a_cancel_or_a_timeout_ends_them_all_and_starts_no_more(squad, model, repo, reason):
    timeout = 0.3 if reason == "timeout" else None
    agent = squad.start("Fix it", attempts=models("stuck", "stuck", "right"), at_once=2, timeout=timeout, **CHECK)
    if not timeout:
        until(lambda: len(model.requests) == 2)
        assert agent.get().status == "waiting"
        agent.cancel()

    report = agent.wait(30)

    assert (report.finish_reason, outcomes(report)) == (reason, [("cancelled", False)] * 2)


def test_attempts_on_a_branch_that_moves_start_from_one_commit(squad, model, repo):
    def script(request):
        if (request.model, request.step) == ("wrong", 0):
            write(repo, {"answer": "moved\n"})
            git(repo, "commit", "-qam", "Move")
        return by_model(request)

    model.script = script
    agent = squad.start("Fix it", repo=str(repo), ref="main", attempts=models("wrong", "right"), at_once=1, **CHECK)

    assert "-none\n+right" in agent.wait(30).patch


def test_each_item_of_a_batch_has_its_attempts(squad, model, repo):
    items = ["Write right", "Fix it", {"task": "Fix it", "attempts": models("wrong")}]

    reports = squad.map(items, attempts=models("cheap", "right"), at_once=1, retry_model="openai/alright", **CHECK)

    winners = {report.index: (report.status, report.model) for report in reports}
    assert winners == {n: ("completed", name) for n, name in enumerate(models("cheap", "right", "alright"))}


def test_a_lead_hears_once_from_a_subagent_of_attempts(squad, model, repo):
    def script(request):
        if request.task != "Lead":
            return by_model(request)
        start = call("start_subagent", task="Write right", preset="anvil", check=CHECK["check"], attempts=2)
        return "Waiting." if request.step else start

    model.script = script
    lead = squad.start("Lead", preset="lead")

    assert lead.wait(30).status == "completed"
    (steer,) = [message["content"] for message in lead.transcript()[1:] if message["role"] == "user"]
    assert steer.startswith('Sub-agent "anvil" completed') and "apply_changes" in steer


def test_the_command_takes_a_list_of_models(hub, repo):
    flags = ("--preset", "anvil", "--check", CHECK["check"], "--check-tries", 1, "--at-once", 1, "--json")

    done = hub.command("run", "Fix it", "--attempts", "openai/wrong, openai/right", *flags)

    assert (done.returncode, [each["won"] for each in json.loads(done.stdout)["attempts"]]) == (0, [False, True])
    assert "[attempt 2] completed" in done.stderr and "squad apply" in done.stderr


@pytest.mark.parametrize(
    ("options", "error", "complaint"),
    [
        ({"attempts": 2, "check": None}, InvalidInputError, "need a check"),
        ({"attempts": 2}, InvalidInputError, "Each attempt .* not in a usable git repository"),
        ({"at_once": 2}, InvalidInputError, "at_once needs attempts"),
        ({"attempts": models("a"), "model": "openai/b"}, InvalidInputError, "only one"),
        ({"attempts": ["openai/a", "anthropic/b"], "repo": "/somewhere"}, NoRouteError, "ANTHROPIC_API_KEY"),
        *(({"attempts": bad}, InvalidInputError, "from 1 to 20") for bad in (0, 21, True, 1.5, [], [1], "a,,b")),
    ],
)
def test_what_cannot_work_is_refused(squad, options, error, complaint):
    with pytest.raises(error, match=complaint):
        squad.start("Fix it", **CHECK | options)

    assert squad.subagents() == []
