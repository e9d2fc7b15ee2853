"""A step's work must not grow with the transcript, nor its size with what is only stored."""

from squad.core.messages import keeping, result_message
from squad.core.tool import ToolResult
from squad_workers.agent.history import Compaction, History
from squad_workers.agent.sizes import size_of


def step(id):
    call = {"id": id, "function": {"name": "read_file"}}
    return [{"role": "assistant", "tool_calls": [call]}, result_message(id, ToolResult.success("x" * 50_000))]


def test_a_request_extends_the_last_with_the_very_same_messages():
    messages = [{"role": "user", "content": "Go"}, *step("a"), *step("b")]
    history = History("Be brief.", [], messages, Compaction(cut=3, summary="I read a."), 10_000)
    first = history.request().messages

    messages += step("c")
    second = history.request().messages

    assert list(map(id, second[:-2])) == list(map(id, first))
    assert second == History("Be brief.", [], messages, history.compaction, 10_000).request().messages


def test_a_reply_stored_in_two_forms_counts_as_the_larger():
    reply, text = {"role": "assistant", "content": "x" * 10_000}, {"type": "text", "text": "x" * 10_000}
    thinking = {"type": "thinking", "thinking": "y" * 5000}

    assert 10_000 < size_of([keeping(reply, "native", [text])]).bound < 10_200
    assert 15_000 < size_of([keeping(reply, "native", [thinking, text])]).bound < 15_200
