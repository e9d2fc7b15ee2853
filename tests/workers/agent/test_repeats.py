import json

import pytest

from squad.core.messages import result_message
from squad.core.tool import ToolResult
from squad.testing import call
from squad_workers.agent.repeats import reason_to_stop, with_warning


def play(steps):
    """The results as the model saw them, up to where it was stopped."""
    messages, seen = [{"role": "user", "content": "Go"}], []
    for name, arguments, text in steps:
        if reason_to_stop(messages):
            break
        function = {"name": name, "arguments": json.dumps(arguments)}
        messages.append({"role": "assistant", "tool_calls": [{"id": "c", "function": function}]})
        result = with_warning(messages, ToolResult.success(text))
        messages.append(result_message("c", result))
        seen.append(result.text)
    return seen


def test_a_repeating_model_is_warned_then_stopped_and_can_be_told_to_go_on(squad, model):
    model.script = lambda request: "Done." if request.last == "Answer now." else call("list_skills")
    agent = squad.start("Go")
    assert "repeated the same calls (list_skills) 8 times" in agent.wait(30).error
    assert ["you will be stopped" in each for each in model.requests[-1].results] == [False] * 2 + [True] * 5
    agent.message("Answer now.")
    assert agent.wait(30).text == "Done."


def test_a_cycle_counts_too():
    seen = play([("read_file", {"path": "a"}, "a"), ("read_file", {"path": "b"}, "b")] * 20)
    assert ["stopped" in each for each in seen] == [False] * 5 + [True] * 11


@pytest.mark.parametrize(
    ("name", "arguments", "text", "steps"),
    [
        ("get_subagent", {}, '{"status": "running"}', 20),
        ("get_subagent", {}, '{"status": "completed"}', 8),
        ("check_command", {"id": 1}, "Background command 1 is running.", 20),
        ("check_command", {"id": 1}, "Background command 1 has ended.", 8),
        ("run_command", {"command": "sleep 5; cat status"}, "pending", 20),
        ("run_command", {"command": "cat status"}, "pending", 8),
    ],
)
def test_waiting_is_not_stopped(name, arguments, text, steps):
    assert len(play([(name, arguments, text)] * 20)) == steps


def test_new_results_are_progress():
    results = [str(number) for number in range(20)]
    assert play([("read_file", {}, text) for text in results]) == results
