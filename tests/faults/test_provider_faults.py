"""Providers and models that misbehave. Each turn ends with its true reason."""

import pytest

from squad.testing import Call, Cut, Fault, Gate, Hang, Reply, call
from tests.harness import by_task, fail_then, until


@pytest.mark.parametrize("fault", [Fault(429), Fault(500), Fault(503), Fault(529), Cut()], ids=str)
def test_a_passing_fault_is_retried(squad, model, fault):
    model.script = fail_then(fault, "Done.")
    agent = squad.start("Go")

    assert agent.wait(30).text == "Done."
    assert [event.kind for event in agent.events() if event.type == "notice"] == ["retry"]
    assert len(agent.transcript()) == 2


def test_a_hang_is_retried_and_a_lasting_fault_ends_the_turn(fleet):
    fleet.worker(SQUAD_MODEL_TIMEOUT_SECONDS="4", SQUAD_MODEL_ATTEMPTS="3")
    fleet.model.script = by_task(hang=[fail_then(Hang(), "Done.")], down=[Fault(500, "Boom")])
    squad = fleet.squad()
    hang, down = squad.start("hang"), squad.start("down")

    assert hang.wait(30).text == "Done."
    assert (down.wait(30).finish_reason, "3 tries" in down.get().error) == ("error", True)
    assert "Boom" in down.get().error
    assert sum(request.task == "down" for request in fleet.model.requests) == 3


def test_a_long_retry_after_is_honoured_and_frees_the_slot(fleet):
    fleet.worker(concurrency=1)
    fleet.model.script = by_task(limited=[fail_then(Fault(503, retry_after=3.1), "Done.")], other=["Done."])
    squad = fleet.squad()
    limited = squad.start("limited")
    squad.start("other")

    until(lambda: "Trying again" in (limited.get().note or ""))

    assert limited.wait(30).status == "completed"
    first, other, second = fleet.model.requests
    assert other.task == "other"
    assert second.at - first.at >= 3.1


@pytest.mark.parametrize("status", [400, 401, 402, 404])
def test_a_refusal_fails_at_once_with_its_cause_and_without_the_key(hub, squad, model, status):
    key = hub.environment["OPENAI_API_KEY"]
    model.script = [Fault(status, f"No good: {key}")]

    report = squad.start("Go").wait(30)

    assert (report.status, report.finish_reason, len(model.requests)) == ("failed", "error", 1)
    assert f"{status}" in report.error
    assert "No good" in report.error
    assert key not in report.error


@pytest.mark.parametrize(
    ("answer", "reason", "text", "calls"),
    [
        (Reply(""), "error", "", 3),
        (Reply(" \n"), "error", "", 3),
        (Reply("Half an ans", finish_reason="length"), "max_tokens", "Half an ans", 1),
        (Reply("", [Call("read_file", '{"pa')], finish_reason="length"), "max_tokens", "", 3),
        (Reply('<tool_call>{"name": "read_file", "arguments": {}}</tool_call>'), "error", "", 3),
        (Reply("Well", finish_reason="content_filter"), "error", "Well", 1),
        (Call("read_file", "{oops"), "error", "", 5),
        (call("read_file", path="missing"), "error", "", 5),
    ],
)
def test_a_model_that_cannot_finish_fails_and_can_be_resumed(squad, model, answer, reason, text, calls):
    model.script = lambda request: answer
    agent = squad.start("Go")

    report = agent.wait(30)
    assert (report.status, report.finish_reason, report.text, len(model.requests)) == ("failed", reason, text, calls)

    model.script = lambda request: "Done."
    agent.message("Try again")
    assert agent.wait(30).status == "completed"


def test_one_empty_reply_is_forgiven(squad, model):
    model.script = fail_then(Reply(""), "Done.")
    assert squad.start("Go").wait(30).text == "Done."


def test_a_busy_parent_hears_from_twenty_children_once_each(squad, model):
    busy = Gate()
    starts = [call("start_subagent", task=f"child {number}") for number in range(20)]
    model.script = by_task(parent=[starts, busy.then("Busy."), "Heard."], child=[lambda request: request.task])
    parent = squad.start("parent", preset="lead")
    until(lambda: sum(report.settled for report in squad.subagents()) == 20)

    busy.open()

    assert parent.wait(30).text == "Heard."
    steers = [m["content"] for m in parent.transcript()[1:] if m["role"] == "user"]
    assert sorted(steer.split("\n\n")[1] for steer in steers) == sorted(f"child {number}" for number in range(20))


def test_a_disconnected_parent_hears_from_twenty_children_and_never_again(hub, model):
    model.script = ["Done."]
    with hub.squad() as gone:
        agents = [gone.start("Go") for _ in range(20)]
    back = hub.squad(conversation=gone.conversation)
    until(lambda: all(report.settled for report in back.subagents()))

    assert sorted(steer.session_id for steer in back.steers()) == sorted(agent.id for agent in agents)
    assert list(hub.squad(conversation=gone.conversation).steers()) == []


def test_the_workers_key_is_nowhere_but_on_the_worker(fleet):
    fleet.worker()
    key = fleet.environment["OPENAI_API_KEY"]
    fleet.model.script = [call("run_command", command="env"), Fault(401, f"Bad key {key}")]

    fleet.squad().start("Go", preset="anvil").wait(30)

    assert "PATH=" in fleet.model.requests[-1].last
    written = b"".join(file.read_bytes() for file in fleet.redis.folder.rglob("*.aof"))
    assert b"Bad key" in written
    assert key.encode() not in written
    assert key not in fleet.logs()


def test_a_base_url_without_a_scheme_fails_at_once_by_name(fleet):
    fleet.worker(OPENAI_BASE_URL=fleet.model.url.removeprefix("http://"))

    assert "OPENAI_BASE_URL or OPENAI_API_BASE must begin with http" in fleet.squad().start("Go").wait(30).error
