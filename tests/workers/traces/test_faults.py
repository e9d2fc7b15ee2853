"""Traces when workers die, the receiver does, or the last release shares the Redis."""

import signal
import subprocess
import sys
from pathlib import Path

import pytest

from squad.testing import Hang, call
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import until

RELEASE_WITHOUT_TRACES = "5584b0a"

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


def test_turns_that_the_last_release_ends_get_their_spans_and_what_it_deletes_leaves_none(fleet, receiver, tmp_path):
    archive = ["git", "archive", RELEASE_WITHOUT_TRACES, "squad", "workers", "presets", "skills"]
    archived = subprocess.run(archive, cwd=Path(__file__).parent.parents[2], capture_output=True)
    if archived.returncode:
        pytest.skip("This copy does not have the release in its history.")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archived.stdout, check=True)
    for name in ("presets", "skills"):
        (tmp_path / name).rename(tmp_path / "squad" / name)
    older = {"env": fleet.environment | {"PYTHONPATH": f"{tmp_path}:{tmp_path}/workers"}, "cwd": fleet.workspace}

    newer, squad, deleted = fleet.worker(**receiver.environment), fleet.squad(), fleet.squad(conversation="deleted")
    fleet.model.script = [call("ask_user", question="Well?"), "Done."]
    agent, gone = squad.start("Go", asks=True), deleted.start("Go", asks=True)
    (ask,), (other,), (chat,) = until(squad.asks), until(deleted.asks), receiver.wait_for(agent.id, "chat")
    newer.kill()
    with subprocess.Popen([sys.executable, "-m", "squad_workers"], **older) as worker:
        try:
            ask.answer("Yes"), other.answer("Yes")
            assert agent.wait(90).text == gone.wait(30).text == "Done."
            program = "import squad; squad.Squad(conversation='deleted').delete()"
            subprocess.run([sys.executable, "-c", program], check=True, **older)
            fleet.worker(**receiver.environment)

            (turn,) = receiver.wait_for(agent.id)
            assert (turn.id, turn.attributes["squad.finish_reason"]) == (chat.parent, "completed")
            until(lambda: not fleet.redis.client.exists("squad:spans:default"))
            assert [key for key in fleet.redis.all_keys() if gone.id in key] == []
        finally:
            worker.kill()
