"""During a rolling upgrade, this release reads what a later one writes."""

import json

import pytest

from squad.monitoring.metrics import FleetCollector
from squad.store.address import Address


@pytest.mark.parametrize(
    ("status", "reason", "read_as"),
    [
        ("failed", "outvoted", ("failed", "error")),
        ("completed", "won", ("completed", "completed")),
        ("archived", "completed", ("completed", "completed")),
        ("rejected", "outvoted", ("failed", "error")),
    ],
)
def test_unknown_events_endings_and_fields(hub, squad, status, reason, read_as):
    hub.model.script = ["Done.", "Done again."]
    agent, client = squad.start("Go"), hub.redis.client
    agent.wait(30)
    known = len(list(agent.events()))
    ending = {"status": status, "finish_reason": reason, "mood": "new"}
    for event in ({"type": "asked"}, {"type": "status", "status": "asking"}, {"type": "status", **ending}):
        client.rpush(f"squad:events:{agent.id}", json.dumps(event | {"session_id": agent.id, "at": 1}))
    client.hset(f"squad:session:{agent.id}", mapping=ending | {"compaction": '{"mood": "new"}'})

    assert (agent.wait(5).status, agent.get().finish_reason) == read_as
    assert [(e.status, e.finish_reason) for e in list(agent.events())[known:]] == [("waiting", None), read_as]
    agent.message("More")
    assert agent.wait(30).text == "Done again."


def test_a_session_that_cannot_be_read_fails_and_says_why(hub, squad):
    hub.model.script = ["Done."]
    agent = squad.start("Go")
    agent.wait(30)
    hub.redis.client.hset(f"squad:session:{agent.id}", "spec", '{"run": {"max_iterations": "endless"}}')

    agent.message("More")

    assert "Upgrade the workers" in agent.wait(30).error


def test_metrics_count_an_unknown_finish_reason(fleet):
    fleet.redis.client.hset("squad:counters", mapping={"turns check": 2, "seconds": 1.5})

    samples = [s for metric in FleetCollector(Address.parse(fleet.redis.url)).collect() for s in metric.samples]

    assert [sample.value for sample in samples if sample.labels == {"outcome": "check"}] == [2]
