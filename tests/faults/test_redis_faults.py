"""A Redis that restarts, drops its clients or fills up; and Celery messages that go astray."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from squad import ConflictError, StoreUnavailableError
from squad.testing import Gate, call
from tests.harness import by_task, free_port, is_alive, pid_in, refusals, until
from tests.harness.media import noise

NEW_WORK = "squad:celery:default:1"


def restart(fleet):
    fleet.redis.kill()
    fleet.redis.start()


def drop_connections(fleet):
    for kind in ("normal", "pubsub"):
        fleet.redis.client.client_kill_filter(_type=kind)


@pytest.mark.parametrize("fault", [restart, drop_connections])
def test_workers_and_waiting_producers_carry_on(fleet, fault):
    worker, gate = fleet.worker(), Gate()
    fleet.model.script = [gate.then(call("run_command", command="echo ran >> effects")), "Done."]
    squad = fleet.squad()
    agent = squad.start("Go", preset="anvil")
    fleet.model.wait_for(lambda request: True)

    with ThreadPoolExecutor() as threads:
        waiting, steers = threads.submit(agent.wait, 60), threads.submit(lambda: list(squad.steers(60)))
        until(lambda: len(fleet.redis.client.pubsub_channels("squad:on-s[et][te]*")) == 2)
        fault(fleet)
        gate.open()
        assert (waiting.result().text, len(steers.result())) == ("Done.", 1)

    assert (fleet.workspace / "effects").read_text() == "ran\n"
    assert squad.start("New work", preset="anvil").wait(60).status == "completed"
    assert worker.is_alive


def test_an_outage_longer_than_the_lease_stops_commands_but_costs_no_model_call(fleet):
    fleet.worker(SQUAD_LEASE_SECONDS="3")
    gate = Gate()
    command = call("run_command", command="echo $$ > pid; sleep 300")
    fleet.model.script = by_task(command=[command, "Done."], think=[gate.then("Done.")])
    squad = fleet.squad()
    agents = [squad.start("command", preset="anvil"), squad.start("think")]
    pid = pid_in(fleet.workspace / "pid")
    fleet.model.wait_for(lambda request: request.task == "think")

    fleet.redis.kill()
    gate.open()
    until(lambda: not is_alive(pid))
    fleet.redis.start()

    assert [agent.wait(30).status for agent in agents] == ["completed", "completed"]
    assert len(fleet.model.requests) == 3


def test_freezes_are_not_held_against_a_turn(fleet):
    workers = [fleet.worker(SQUAD_LEASE_SECONDS="0.5") for _ in range(2)]
    gate = Gate()
    fleet.model.script = [gate.then("Done.")]
    agent = fleet.squad().start("Go")

    for _ in range(5):
        holder = until(lambda: fleet.holder(agent.id))
        holder.signal(signal.SIGSTOP)
        until(lambda holder=holder: fleet.holder(agent.id) not in (None, holder))
        holder.signal(signal.SIGCONT)
        until(lambda: len(fleet.advertised()) == len(workers))
    gate.open()

    assert agent.wait(30).status == "completed"


def test_a_full_redis_refuses_new_work_whole_and_running_work_waits_for_room(fleet):
    fleet.worker()
    gate = Gate()
    fleet.model.script = by_task(old=["Done."], running=[gate.then("Done.")])
    old, squad, refused = fleet.squad(), fleet.squad(), fleet.squad()
    old.start("old").wait(30)
    running = squad.start("running")
    fleet.model.wait_for(lambda request: request.task == "running")

    fleet.redis.client.config_set("maxmemory", 1)
    gate.open()
    with pytest.raises(StoreUnavailableError, match="out of memory"):
        refused.start("refused")
    until(lambda: fleet.redis.client.info("errorstats").get("errorstat_OOM", {}).get("count", 0) > 3)
    old.delete()

    assert not [key for key in fleet.redis.all_keys() if refused.conversation in key or old.conversation in key]
    assert fleet.redis.client.zrange("squad:recent", 0, -1) == [running.id.encode()]
    fleet.redis.client.config_set("maxmemory", 0)
    assert running.wait(30).status == "completed"
    assert squad.start("old").wait(60).status == "completed"


def test_a_lost_message_is_sent_again(fleet):
    fleet.model.script = ["Done."]
    agent = fleet.squad().start("Go")
    assert fleet.redis.client.delete(NEW_WORK) == 1

    fleet.worker()

    assert agent.wait(30).status == "completed"


def test_a_message_that_a_backlog_lacks_is_sent_again_but_the_backlog_is_not(fleet):
    gate = Gate()
    fleet.model.script = [gate.then("Done.")]
    squad = fleet.squad()
    lost = squad.start("Go")
    fleet.redis.client.delete(NEW_WORK)
    backlog = [squad.start("Go") for _ in range(20)]

    fleet.worker(concurrency=2)

    until(lambda: len(fleet.model.requests) == 2 and fleet.redis.client.llen(NEW_WORK) == 19)
    assert lost.get().status == "running"
    gate.open()
    assert {agent.wait(30).status for agent in (lost, *backlog)} == {"completed"}


def test_a_doubled_message_runs_the_turn_once(fleet):
    fleet.model.script = ["Done."]
    squad = fleet.squad()
    squad.start("Go")
    fleet.redis.client.lpush(NEW_WORK, *fleet.redis.client.lrange(NEW_WORK, 0, -1) * 3)

    worker = fleet.worker()

    assert len(list(squad.steers(30))) == 1
    until(lambda: not fleet.redis.client.llen(NEW_WORK))
    worker.signal(signal.SIGTERM)
    worker.wait()
    assert (len(fleet.model.requests), list(squad.steers())) == (1, [])


def test_a_producer_that_dies_before_publishing_loses_nothing_and_its_retry_doubles_nothing(fleet):
    fleet.worker()
    fleet.model.script = ["Done."]
    program = """
import os, squad, squad.store.broker
squad.store.broker.Waker.send = lambda *_: os.kill(os.getpid(), 9)
squad.Squad().start("Go", key="job-1")
"""
    died = subprocess.run([sys.executable, "-c", program], env=fleet.environment, cwd=fleet.workspace)
    assert died.returncode == -signal.SIGKILL

    fleet.model.wait_for(lambda request: True)

    assert fleet.squad().start("Go", key="job-1").wait(30).text == "Done."
    assert len(fleet.model.requests) == 1


def test_a_key_makes_a_retry_harmless_and_refuses_other_arguments(hub, squad, model):
    model.script = ["One.", "Two."]
    start, message = f"start {squad.conversation}", f"message {squad.conversation}"
    agent = squad.start("Go", key=start)
    agent.wait(30)

    for _ in range(2):
        assert hub.squad().start("Go", key=start).id == agent.id
        agent.message("More", key=message)
        assert agent.wait(30).text == "Two."

    assert len(agent.transcript()) == 4
    with pytest.raises(ConflictError, match="other arguments"):
        squad.start("Go", preset="anvil", key=start)
    with pytest.raises(ConflictError, match="other arguments"):
        agent.message("Other", key=message)


def test_a_client_reconnects_when_its_primary_is_demoted(fleet):
    """Behind one name or proxy, only a new connection reaches the new primary."""
    squad, client = fleet.squad(), fleet.redis.client
    squad.handoffs()
    connections = client.info()["total_connections_received"]
    client.replicaof("127.0.0.1", free_port())

    with ThreadPoolExecutor() as threads:
        saving = threads.submit(squad.save_handoff, "a.md", "Saved.")
        until(lambda: client.info()["total_connections_received"] > connections, timeout=10)
        client.replicaof("no", "one")
        saving.result()

    assert squad.read_handoff("a.md") == "Saved."


def test_a_worker_rides_out_a_failover_and_reports_say_why_they_wait(fleet):
    worker, gate = fleet.worker(), Gate()
    fleet.model.script = [gate.then("Done.")]
    squad = fleet.squad()
    agent = squad.start("Go")
    fleet.model.wait_for(lambda request: True)

    with refusals.demoted(fleet.redis):
        gate.open()
        until(lambda: "read-only replica" in (agent.get().note or ""))
        assert squad.subagents()[0].note == agent.get().note
        until(lambda: re.search("New turns are waiting.*read-only replica", worker.log.read_text()))

    assert (agent.wait(30).status, agent.get().note) == ("completed", None)
    assert squad.start("New work").wait(30).status == "completed"
    assert worker.is_alive


def test_a_step_that_does_not_fit_says_so_though_smaller_writes_do(fleet):
    fleet.worker()
    client, first, second = fleet.redis.client, Gate(), Gate()
    large = call("save_handoff", path="a.md", content=noise(4_000_000))
    fleet.model.script = [first.then(large), second.then("Done.")]
    squad = fleet.squad()
    agent = squad.start("Go")
    fleet.model.wait_for(lambda request: True)

    client.config_set("maxmemory", client.info()["used_memory"] + 1_500_000)
    first.open()
    until(lambda: b"out of memory" in (client.hget(f"squad:session:{agent.id}", "note") or b""))
    assert "out of memory" in agent.get().note
    client.config_set("maxmemory", 0)

    until(lambda: agent.get().note is None)
    second.open()
    assert agent.wait(30).status == "completed"


def test_a_worker_that_dies_exits_with_a_failure(fleet):
    program = """
from squad_workers.__main__ import main
from squad_workers.runtime.celery_parts import EagerConsumer
EagerConsumer.on_ready = lambda self: 1 / 0
main([])
"""
    died = subprocess.run([sys.executable, "-c", program], env=fleet.environment, capture_output=True, timeout=60)

    assert (died.returncode, b"ZeroDivisionError" in died.stderr) == (1, True)
