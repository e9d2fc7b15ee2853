"""The servers that the wires are tested against do refuse what their providers would."""

import copy

import pytest

from tests.workers.llm.wires import KEY, NewestClaude, Say, Seen

HEADERS = {"x-api-key": KEY, "anthropic-version": "2023-06-01"}
FLAWS = {
    "Additional properties": lambda body: body.update(stop=["x"]),
    "messages": lambda body: body["messages"][0].update(content=[{"type": "text", "txt": "Go"}]),
    "do not pair": lambda body: body["messages"][2]["content"][0].update(tool_use_id="other"),
    "come first": lambda body: body["messages"][2]["content"].insert(0, {"type": "text", "text": "Hi"}),
    "signature": lambda body: body.update(system="Be long."),
    "Invalid": lambda body: body["messages"][0].update(content="Stop"),
}


@pytest.fixture
def route():
    """No model is opened here."""


@pytest.mark.parametrize("words", FLAWS)
def test_the_newest_claude_refuses_a_flawed_request(words):
    server = NewestClaude()
    server.server.close()
    body = {"model": "claude-opus-5-5", "max_tokens": 9, "messages": [{"role": "user", "content": "Go"}]}
    content = server.say(Seen("", {}, copy.deepcopy(body)), Say(calls=[("read_file", {})]))["content"]
    result = {"type": "tool_result", "tool_use_id": content[-1]["id"], "content": "x"}
    body["messages"] += [{"role": "assistant", "content": content}, {"role": "user", "content": [result]}]
    server.check(Seen("/v1/messages", HEADERS, body))

    FLAWS[words](body)

    with pytest.raises(AssertionError, match=words):
        server.check(Seen("/v1/messages", HEADERS, body))
