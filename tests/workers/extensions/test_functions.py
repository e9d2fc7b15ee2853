"""Python functions as tools, on real workers."""

import signal

import pytest

from squad.testing import call
from tests.harness import is_alive, until
from tests.workers.extensions.helpers import TOOLS, missing_notices, pids, results, start, worker


def test_a_session_gets_the_functions_that_it_names_and_the_worker_has(fleet):
    worker(fleet, SQUAD_TOOLS=TOOLS, SQUAD_TOOL_ENV="TICKETS", TICKETS="mine", OTHER="not mine")
    calls = [call("order", lines=[{"item": "thé"}], json=4), call("order", lines=[], json=0), call("charge")]
    calls += [call("variable", name=name) for name in ("TICKETS", "OTHER", "OPENAI_API_KEY", "SQUAD_REDIS_URL")]
    agent = start(fleet, "Order, variable, run, nonesuch", [*calls, call("run_command", command="echo [$TICKETS]")])

    good, bad, withheld, *variables = results(fleet, agent)

    assert good == '{"lines":[{"item":"thé","count":1}],"table":4,"note":null}'
    assert bad == "Error: Bad arguments for order: json: Input should be greater than 0. It takes: lines, json, note."
    assert "no tool 'charge'" in withheld
    assert variables == ["mine", "unset", "unset", "unset", "[]\n"]
    agent.message("Again")
    agent.wait(30)
    [notice] = missing_notices(agent)
    assert "does not have nonesuch," in notice


def test_a_misbehaving_call_fails_alone(fleet):
    worker(fleet, SQUAD_TOOLS=TOOLS, SQUAD_TOOL_PROCESSES="1")
    expected = {
        "raise": "raised ZeroDivisionError",
        "exit": "raised SystemExit: 3",
        "vanish": "exited with status 7",
        "segfault": "died of signal 11",
        "spin": "timed out after 4 s",
        "input": "raised EOFError",
        "junk": "its result is not JSON",
        "flood": "[Cut: the output has 20000000 characters.]",
        "surrogate": "a?",
    }
    calls = [each for how in expected for each in (call("misbehave", how=how), call("variable", name="X"))]

    outcomes = results(fleet, start(fleet, "misbehave, variable", calls))

    assert [text for text, outcome in zip(expected.values(), outcomes[::2], strict=True) if text not in outcome] == []
    assert set(outcomes[1::2]) == {"unset"}


@pytest.mark.parametrize(("name", "runs", "result"), [("charge", 1, "outcome is unknown"), ("look_up", 2, "again")])
def test_after_a_kill_only_a_safe_tool_runs_again(fleet, name, runs, result):
    first = worker(fleet, SQUAD_TOOLS=TOOLS)
    agent = start(fleet, name, call(name))
    processes = pids(fleet, name)

    first.kill()
    until(lambda: not any(map(is_alive, processes)))
    worker(fleet, SQUAD_TOOLS=TOOLS)

    assert result in results(fleet, agent)[0]
    assert (fleet.folder / f"{name}.ran").read_text() == "ran\n" * runs


def test_a_hanging_call_holds_up_neither_another_call_nor_a_cancel_nor_the_exit(fleet):
    only = worker(fleet, SQUAD_TOOLS=TOOLS, SQUAD_DRAIN_SECONDS="0")
    hanging = start(fleet, "charge, look_up, variable", call("charge"))
    cancelled = pids(fleet, "charge")
    start(fleet, "charge, look_up, variable", [call("variable", name="X"), call("look_up")])
    drained = pids(fleet, "look_up")

    hanging.cancel()
    assert hanging.wait(30).status == "cancelled"
    assert [is_alive(pid) for pid in cancelled + drained] == [False, False, True, True]

    only.signal(signal.SIGTERM)
    assert only.wait() == 0
    assert not any(map(is_alive, drained))


def test_a_frozen_workers_call_is_killed(fleet):
    frozen = worker(fleet, SQUAD_TOOLS=TOOLS)
    agent = start(fleet, "charge, variable", call("charge"), call("variable", name="X"))
    processes = pids(fleet, "charge")

    frozen.signal(signal.SIGSTOP)
    until(lambda: not any(map(is_alive, processes)))
    frozen.signal(signal.SIGCONT)

    assert results(fleet, agent)[1] == "unset"
    assert (fleet.folder / "charge.ran").read_text() == "ran\n"
