"""Priorities and fair shares, from the fronts to a worker with one slot."""

from squad.testing import Gate, call
from tests.harness import by_task


def tasks(fleet):
    return [request.task for request in fleet.model.requests]


def test_one_session_does_not_wait_for_another_conversations_batch(fleet):
    fleet.model.script = ["Done."]
    theirs = fleet.squad()
    batch = [theirs.start(f"bulk {number}") for number in range(6)]
    fleet.squad().start("mine")

    fleet.worker(concurrency=1)

    batch[-1].wait(30)
    assert tasks(fleet) == ["bulk 0", "mine", "bulk 1", "bulk 2", "bulk 3", "bulk 4", "bulk 5"]


def test_priority_comes_from_start_the_command_line_a_parent_or_an_original(fleet):
    fleet.worker(concurrency=1)
    gate, squad = Gate(), fleet.squad()
    fleet.model.script = by_task(
        original=["Done.", "Forked."],
        busy=[gate.then("Done.")],
        lead=[call("start_subagent", task="child"), "Waiting.", "Heard."],
        **{task: ["Done."] for task in ("child", "normal", "low")},
    )
    original = squad.start("original", priority="high")
    original.wait(30)
    squad.start("busy")
    fleet.model.wait_for(lambda request: request.task == "busy")
    fleet.model.requests.clear()

    low = squad.start("low", priority="low")
    squad.start("normal")
    original.fork("Again.", priority="normal")
    original.fork("Again.")
    fleet.command("start", "lead", "--preset", "lead", "--priority", "high")
    assert "behind 4 turns of higher priority" in low.get().note
    assert fleet.command("ls").stdout.count("It waits for a free slot") == 1
    gate.open()

    low.wait(30)
    assert tasks(fleet) == ["original", "lead", "lead", "child", "lead", "normal", "original", "low"]


def test_a_batch_has_its_priority_and_resumes_under_another(hub, squad, model):
    model.script = ["Done."]

    [first] = squad.map(["Go"], priority="low", key=squad.conversation)
    [again] = squad.map(["Go"], priority="high", key=squad.conversation)

    assert (again.id, hub.redis.client.hget(f"squad:session:{first.id}", "priority")) == (first.id, b"low")
