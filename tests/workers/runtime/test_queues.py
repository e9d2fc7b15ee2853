"""Which worker gets a session, and in what order."""

import os
from concurrent.futures import ThreadPoolExecutor

from squad.testing import Gate, Hang, call
from tests.harness import by_task, until

BACKLOG = int(os.environ.get("SQUAD_TEST_BACKLOG", 1000))


def test_a_queue_comes_from_start_or_the_preset_or_the_parent(fleet):
    presets = fleet.workspace / ".squad/agents"
    presets.mkdir(parents=True)
    (presets / "trainer.md").write_text("---\nqueue: gpu\n---\nTrain.")
    default, gpu, others = (fleet.worker(queues=queues) for queues in ("default", "gpu", "big,bigger"))
    children = [
        call("start_subagent", task="held", label="inherits"),
        call("start_subagent", task="held", label="child's preset", preset="trainer"),
    ]
    fleet.model.script = by_task(parent=[children, Hang()], held=[Hang()])
    squad = fleet.squad()

    squad.start("held", label="plain")
    squad.start("held", label="preset", preset="trainer")
    squad.start("held", label="start beats preset", preset="trainer", queue="big")
    squad.start("parent", label="parent", preset="lead", queue="bigger")

    until(lambda: len(fleet.model.requests) == 7)
    assert {report.label: fleet.holder(report.id) for report in squad.subagents()} == {
        "plain": default,
        "preset": gpu,
        "start beats preset": others,
        "parent": others,
        "inherits": others,
        "child's preset": gpu,
    }


def test_a_session_on_an_unserved_queue_says_so_until_a_worker_comes(fleet):
    fleet.worker(concurrency=1)
    fleet.model.script = by_task(busy=[Hang()], train=["Done."])
    squad = fleet.squad()
    squad.start("busy")
    fleet.model.wait_for(lambda request: True)

    behind, unserved = squad.start("busy"), squad.start("train", queue="gpu")

    until(lambda: behind.get().note == "It waits for a free slot. It is next.")
    assert unserved.get().status == "queued"
    assert "squad worker --queues gpu" in unserved.get().note
    fleet.worker(queues="gpu")
    report = unserved.wait(30)
    assert (report.status, report.note) == ("completed", None)


def test_work_under_way_does_not_wait_behind_another_producers_backlog(fleet):
    fleet.worker(concurrency=1, SQUAD_LEASE_SECONDS="30")
    child_may_end = Gate()
    fleet.model.script = by_task(
        chat=["One.", "Two."],
        parent=[call("start_subagent", task="child"), "Waiting.", "Heard."],
        child=[child_may_end.then("Found.")],
        bulk=["Done."],
    )
    mine, theirs = fleet.squad(), fleet.squad()
    chat = mine.start("chat")
    chat.wait(30)
    parent = mine.start("parent", preset="lead")
    fleet.model.wait_for(lambda request: request.task == "child")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(theirs.start, ["bulk"] * BACKLOG))
    assert fleet.redis.client.llen("squad:celery:default:1") == BACKLOG
    fleet.model.requests.clear()

    chat.message("More")
    child_may_end.open()

    assert (chat.wait(30).text, parent.wait(30).text) == ("Two.", "Heard.")
    assert [request.task for request in fleet.model.requests[:3]] == ["chat", "bulk", "parent"]


def test_the_worker_that_has_a_route_gets_the_session(fleet):
    only_anthropic = dict.fromkeys(fleet.model.environment) | {"ANTHROPIC_API_KEY": "unused"}
    gate, squad = Gate(), fleet.squad()
    fleet.model.script = [gate.then("Done.")]
    fleet.worker(concurrency=1)
    squad.start("Keep the worker with the route busy")
    fleet.model.wait_for(lambda request: True)
    fleet.worker(**only_anthropic, ANTHROPIC_API_BASE=fleet.model.url)

    agent = squad.start("Go")

    until(lambda: "waits for a worker that has a route" in (agent.get().note or ""))
    gate.open()
    report = agent.wait(30)
    assert (report.text, report.model, len(fleet.model.requests)) == ("Done.", fleet.model.name, 2)
