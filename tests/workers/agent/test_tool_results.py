"""Whether a call failed is recorded with its result, whatever the result says."""

import json

import pytest

from squad.core.messages import result_message, succeeded
from squad.core.tool import Text, ToolResult
from squad.events import ToolReturned
from squad.testing import call
from squad_workers.agent.history import Compaction, History
from squad_workers.agent.repeats import repeated_failure
from tests.harness import until

LOG = "Error: the disk was full"
TASK = {"role": "user", "content": "Go"}


def step(name, result):
    return [{"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": name}}]}, result]


def outcomes(agent):
    return [event.ok for event in agent.events() if isinstance(event, ToolReturned)]


def test_printing_a_log_that_begins_like_an_error_is_no_failure(squad, model):
    model.script = [*[call("run_command", command=f"echo '{LOG}'")] * 5, call("run_command", command="false"), "Done."]
    agent = squad.start("Go", preset="anvil")

    assert agent.wait(30).text == "Done."
    assert outcomes(agent) == [True] * 5 + [False]
    assert all(result.startswith("Error: ") for result in model.requests[-1].results)
    for messages in (agent.transcript(), model.requests[-1].messages):
        results = [set(message) for message in messages if message["role"] == "tool"]
        assert results == [{"role", "tool_call_id", "content"}] * 6


def test_a_call_that_a_cancel_closed_is_stored_as_failed(hub, squad, model):
    model.script = [call("run_command", command="touch began; sleep 99")]
    agent = squad.start("Go", preset="anvil")
    until((hub.workspace / "began").exists)

    agent.cancel()
    agent.wait(30)

    assert json.loads(hub.redis.client.lindex(f"squad:transcript:{agent.id}", 2))["squad"] == {"ok": False}
    assert set(agent.transcript()[2]) == {"role", "tool_call_id", "content"}


@pytest.mark.parametrize(
    ("result", "ok"),
    [
        (result_message("c", ToolResult.success(LOG)), True),
        (result_message("c", ToolResult((Text("No luck"),), ok=False)), False),
        ({"role": "tool", "tool_call_id": "c", "content": LOG}, False),
        ({"role": "tool", "tool_call_id": "c", "content": "Fine"}, True),
    ],
    ids=["success", "failure", "format 1 failure", "format 1 success"],
)
def test_the_flag_decides_and_the_prefix_only_where_there_is_none(result, ok):
    assert succeeded(result) == ok
    assert (repeated_failure([TASK, *step("read_file", result) * 5], 5) is None) == ok
    compacted = History("", [], [TASK, *step("get_skill", result)], Compaction(cut=3), 10_000)
    assert (result["content"] in compacted.opening()[-1]["content"]) == ok


@pytest.mark.parametrize(("largest", "why"), [(6000, "too large together"), (9000, "do not fit your context")])
def test_only_a_steps_large_results_are_cut(largest, why):
    results = [result_message("c", ToolResult.success("x" * size)) for size in (largest, 10, 2000, 10, 10)]
    messages = [TASK, *step("read_file", results[0]), *results[1:]]
    large, *small = History("", [], messages, Compaction(), 10_000).shown_from(1)[1:]
    assert small == results[1:]
    assert why in large["content"]
    assert 4960 < large["content"].count("x") < 4980


def test_a_later_turn_knows_what_was_read(hub, squad, model):
    (file := hub.workspace / "shared.txt").write_text("old")
    model.script = [call("read_file", path=file.name), "Read.", call("write_file", path=file.name, content=""), "Oh."]
    agent = squad.start("Go", preset="anvil")
    agent.wait(30)
    file.write_text("theirs")

    agent.message("Write.")

    assert agent.wait(30).text == "Oh."
    assert "changed since you read it" in model.requests[-1].last
    assert file.read_text() == "theirs"
