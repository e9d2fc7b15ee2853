"""Workers that are killed, frozen or told to stop."""

import itertools
import os
import signal

import psutil
import pytest

from squad.testing import Gate, Hang, call
from tests.harness import by_task, fail_then, is_alive, pid_in, until

# Notes that it ran, leaves a grandchild, and does not end by itself.
LONG_COMMAND = call("run_command", command="echo ran >> effects; (sleep 300 & echo $! > grandchild; wait) & wait")


def notices(agent):
    return [event.kind for event in agent.events(follow=False) if event.type == "notice"]


def test_a_kill_in_a_model_call_repeats_only_that_call(fleet):
    first = fleet.worker()
    fleet.model.script = fail_then(call("run_command", command="echo ran >> effects"), Hang(), "Done.")
    squad = fleet.squad()
    agent = squad.start("Go", preset="anvil")
    fleet.model.wait_for(lambda request: request.step == 1)
    fleet.worker()

    first.kill()

    assert agent.wait(30).text == "Done."
    assert [request.step for request in fleet.model.requests] == [0, 1, 1]
    assert (fleet.workspace / "effects").read_text() == "ran\n"
    assert (notices(agent), len(list(squad.steers()))) == (["recovered"], 1)


def test_a_kill_in_a_command_kills_it_and_never_runs_it_again(fleet):
    first = fleet.worker()
    fleet.model.script = [[LONG_COMMAND, call("write_file", path="after", content="x")], "Done."]
    agent = fleet.squad().start("Go", preset="anvil")
    grandchild = pid_in(fleet.workspace / "grandchild")

    first.kill()
    until(lambda: not is_alive(grandchild))
    fleet.worker()

    assert agent.wait(30).status == "completed"
    assert "outcome is unknown" in fleet.model.requests[-1].results[0]
    assert (fleet.workspace / "effects").read_text() == "ran\n"
    assert (fleet.workspace / "after").read_text() == "x"


def test_a_kill_after_any_write_loses_and_doubles_nothing(fleet):
    """Each worker dies the moment that Redis has applied one write, so every gap between two writes is hit."""
    starts = [call("start_subagent", task="child", preset="anvil"), call("save_handoff", path="a", content="1")]
    fleet.model.script = by_task(
        parent=[starts, "Done."], child=[call("run_command", command="echo ran >> effects"), "Did it."]
    )
    squad = fleet.squad()
    parent = squad.start("parent", preset="lead")

    for deaths in itertools.count():
        worker = fleet.worker(1, wait=False, dies_after_a_write=True)
        until(lambda worker=worker: not worker.is_alive or parent.get().settled)
        if parent.get().settled:
            break
        fleet.end_leases()
        assert deaths < 30

    assert deaths >= 8
    assert [report.status for report in squad.subagents()] == ["completed", "completed"]
    assert sum("Did it." in str(message.get("content")) for message in parent.transcript()) == 1
    assert len(list(squad.steers())) == 1
    assert len(fleet.model.requests) == sum(report.usage.requests for report in squad.subagents())
    # It died between recording the command as begun and running it.
    assert not (fleet.workspace / "effects").exists()


def test_a_frozen_workers_commands_stop_before_its_successor_begins_and_it_writes_nothing(fleet):
    frozen, late = fleet.worker(), Gate()
    seen_alive = []

    def after_the_command(request):
        seen_alive.append(is_alive(grandchild))
        return "Done."

    thinker = fail_then(late.then(call("write_file", path="stale", content="x")), "Done.")
    fleet.model.script = by_task(command=[LONG_COMMAND, after_the_command], think=[thinker])
    squad = fleet.squad()
    agents = [squad.start("command", preset="anvil"), squad.start("think", preset="anvil")]
    grandchild = pid_in(fleet.workspace / "grandchild")
    fleet.model.wait_for(lambda request: request.task == "think")
    successor = fleet.worker()

    frozen.signal(signal.SIGSTOP)
    until(lambda: psutil.Process(frozen.pid).status() == psutil.STATUS_STOPPED)
    late.open()
    before = [(agent.wait(30), agent.transcript(), list(agent.events())) for agent in agents]
    successor.kill()
    frozen.signal(signal.SIGCONT)
    frozen.signal(signal.SIGTERM)

    assert frozen.wait() == 0
    assert seen_alive == [False]
    assert [(agent.get(), agent.transcript(), list(agent.events())) for agent in agents] == before
    assert not (fleet.workspace / "stale").exists()


def test_sigterm_lets_a_call_finish_and_hands_the_turn_over(fleet):
    old, gate = fleet.worker(SQUAD_LEASE_SECONDS="600"), Gate()
    fleet.model.script = [gate.then(call("run_command", command="echo ran >> effects")), "Done."]
    agent = fleet.squad().start("Go", preset="anvil")
    fleet.model.wait_for(lambda request: True)

    old.signal(signal.SIGTERM)
    until(lambda: fleet.advertised()[0]["queues"] == [])
    gate.open()

    assert old.wait() == 0
    assert agent.get().status == "queued"
    fleet.worker()
    assert agent.wait(30).text == "Done."
    assert ([request.step for request in fleet.model.requests], notices(agent)) == ([0, 1], [])
    assert (fleet.workspace / "effects").read_text() == "ran\n"


def test_a_rolling_restart_cuts_short_what_outlasts_the_grace_period_and_blames_no_turn(fleet):
    worker = fleet.worker(SQUAD_DRAIN_SECONDS="0.1")
    fleet.model.script = by_task(command=[LONG_COMMAND, "Done."], think=[fail_then(*[Hang()] * 5, "Done.")])
    squad = fleet.squad()
    command, think = squad.start("command", preset="anvil"), squad.start("think")
    grandchild = pid_in(fleet.workspace / "grandchild")

    for attempt in range(1, 6):
        until(lambda attempt=attempt: sum(request.task == "think" for request in fleet.model.requests) == attempt)
        old, worker = worker, fleet.worker(SQUAD_DRAIN_SECONDS="0.1")
        old.signal(signal.SIGTERM)
        assert old.wait() == 0

    assert (think.wait(30).status, command.wait(30).status) == ("completed", "completed")
    assert not is_alive(grandchild)
    assert (fleet.workspace / "effects").read_text() == "ran\n"


def test_a_turn_that_kills_every_worker_fails_and_its_neighbours_complete(fleet):
    over = Gate()

    def poison(request):
        os.kill(fleet.holder(killer.id).pid, signal.SIGKILL)
        return Hang()

    # The neighbours reach no checkpoint while the poison is at large, so only running apart can save them.
    fleet.model.script = by_task(poison=[poison], neighbour=[over.then("Done.")])
    squad = fleet.squad()
    neighbours = [squad.start("neighbour") for _ in range(3)]
    killer = squad.start("poison")

    while not killer.get().settled:
        worker = fleet.worker(wait=False, SQUAD_LEASE_SECONDS="0.5")
        until(lambda worker=worker: not worker.is_alive or killer.get().settled or _is_held_apart(killer, over))
        until(lambda worker=worker: not worker.is_alive or killer.get().settled)
    over.open()

    assert (killer.get().status, killer.get().finish_reason) == ("failed", "error")
    assert "died 4 times in a row" in killer.get().error
    assert [neighbour.wait(30).status for neighbour in neighbours] == ["completed"] * 3


def _is_held_apart(agent, gate):
    """A neighbour has the worker's one place for a suspect, and must finish before the poison gets it."""
    if "outlived" in (agent.get().note or ""):
        gate.open()
        return True
    return False


@pytest.mark.parametrize("ending", ["cancelled", "timeout"])
def test_the_processes_are_gone_before_the_status_settles_and_the_session_goes_on(hub, squad, model, ending):
    model.script = [[LONG_COMMAND, call("list_skills")], "Back again."]
    agent = squad.start("Go", preset="anvil", timeout=5 if ending == "timeout" else None)
    grandchild = pid_in(hub.workspace / "grandchild")

    if ending == "cancelled":
        agent.cancel()
    report = agent.wait(30)

    assert not is_alive(grandchild)
    assert (report.status, report.finish_reason) == ("failed" if ending == "timeout" else "cancelled", ending)
    agent.message("Again")
    assert agent.wait(30).text == "Back again."
    begun, unrun = model.requests[-1].results
    assert ("outcome is unknown" in begun, "before this call ran" in unrun) == (True, True)


def test_a_timeout_leaves_out_time_in_the_queue(fleet):
    fleet.worker(concurrency=1)
    fleet.model.script = by_task(blocker=[Hang()], quick=["Done."])
    squad = fleet.squad()
    blocker, quick = squad.start("blocker", timeout=5), squad.start("quick", timeout=4)

    assert (blocker.wait(30).finish_reason, quick.wait(30).finish_reason) == ("timeout", "completed")


def test_a_cancel_outlives_the_worker_and_a_message_sent_meanwhile_starts_a_new_turn(fleet):
    dead = fleet.worker()
    fleet.model.script = fail_then(Hang(), "New turn.")
    squad = fleet.squad()
    agent = squad.start("Go")
    fleet.model.wait_for(lambda request: True)
    dead.kill()

    agent.message("before")
    agent.cancel()
    agent.message("after")
    fleet.worker()

    assert [steer.report.status for steer in squad.steers(timeout=30)] == ["cancelled", "completed"]
    assert [message["content"] for message in agent.transcript()] == ["Go", "before", "after", "New turn."]


def test_a_cancelled_parent_does_not_wait_for_a_turn_that_its_child_began_since(fleet):
    worker = fleet.worker(SQUAD_LEASE_SECONDS="600")
    fleet.model.script = by_task(parent=[call("start_subagent", task="child"), "Waiting."], child=[Hang()])
    squad = fleet.squad()
    parent = squad.start("parent", preset="lead")
    fleet.model.wait_for(lambda request: request.task == "child")
    until(lambda: parent.get().status == "waiting")
    child = squad.subagent(squad.subagents()[1].id)

    worker.signal(signal.SIGSTOP)
    parent.cancel()
    child.message("Go on alone")
    worker.signal(signal.SIGCONT)

    assert (parent.wait(30).status, child.get().settled) == ("cancelled", False)
