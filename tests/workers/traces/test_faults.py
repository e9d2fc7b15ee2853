"""Traces when workers die, or the receiver does."""

import signal

import pytest

from squad.testing import Hang, call
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import until

pytestmark = pytest.mark.slow


def test_no_parent_is_missing_after_a_kill_even_if_the_tree_ends_while_no_worker_lives(fleet, receiver):
    first = fleet.worker(**receiver.environment)
    fleet.model.script = by_task(
        lead=[call("start_subagent", task="child"), Hang()], child=[call("list_handoffs"), Hang()]
    )
    agent = fleet.squad().start("lead", preset="lead")
    until(lambda: sum(span.name.startswith("execute_tool") for span in receiver.spans) == 2)
    until(lambda: len(fleet.model.requests) == 4)
    first.kill()
    fleet.model.script = by_task(lead=[Hang()], child=["Done."])
    second = fleet.worker(**receiver.environment)
    until(lambda: any(span.name == "invoke_agent phantom" for span in receiver.spans))
    until(lambda: fleet.holder(agent.id) is second)
    second.kill()
    agent.cancel()
    fleet.worker(**receiver.environment)

    (lead,) = receiver.wait_for(agent.id)
    assert (lead.attributes["squad.finish_reason"], set(lead.events)) == ("cancelled", {"squad.recovered"})
    assert {span.trace for span in receiver.spans} == {lead.trace}
    assert receiver.missing_parents(lead.trace) == set()
    assert len({span.resource["service.instance.id"] for span in receiver.spans}) == 3


def test_a_receiver_that_hangs_holds_up_neither_work_nor_a_stop_and_gets_the_turns_later(fleet, receiver):
    receiver.is_up.clear()
    worker = fleet.worker(**receiver.environment, OTEL_EXPORTER_OTLP_TIMEOUT="3600")
    fleet.model.script, squad, deleted = fail_then("Done."), fleet.squad(), fleet.squad()
    first = squad.start("Go")
    until(lambda: any(b"invoke_agent" in body for _, body in receiver.requests))

    second, gone = squad.start("Go"), deleted.start("Go")
    assert second.wait(30).status == gone.wait(30).status == "completed"
    worker.signal(signal.SIGTERM)
    deleted.delete()
    assert worker.wait() == 0
    waiting = fleet.redis.client.zrange("squad:spans:default", 0, -1)
    assert {name.decode().split()[0] for name in waiting} == {first.id, second.id}

    receiver.is_up.set()
    fleet.worker(**receiver.environment)
    assert [receiver.wait_for(agent.id)[0].error for agent in (first, second)] == [None, None]
