"""What providers refuse though their types allow it: a wrong order, a call without its result, a broken signature."""

import base64
import hashlib
import json
import re
from itertools import groupby, pairwise, takewhile

from squad.testing.transcript import find_flaw

_TOOL_NAME = re.compile(r"[\w-]{1,64}", re.ASCII)
_THINKING = ("thinking", "redacted_thinking")


def check_unicode(value):
    """Half a surrogate pair raises."""
    json.dumps(value, ensure_ascii=False).encode()


def sign(*parts):
    return base64.b64encode(hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).digest()).decode()


def without(value, *keys):
    return json.loads(json.dumps(value), object_hook=lambda each: {k: v for k, v in each.items() if k not in keys})


def blocks_of(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def claude_turns(messages):
    """Anthropic joins neighbouring messages of one role."""
    runs = groupby(messages, lambda message: message["role"])
    return [(role, [block for message in run for block in blocks_of(message["content"])]) for role, run in runs]


def claude_prefix(body, turns):
    """What the newest models' signatures cover. Cache marks may move, and older thinking may be removed."""
    said = [(role, [block for block in blocks if block["type"] not in _THINKING]) for role, blocks in turns]
    return without([blocks_of(body.get("system", [])), body.get("tools", []), said], "cache_control")


def check_claude(body):
    turns = claude_turns(body["messages"])
    assert turns[0][0] == turns[-1][0] == "user", "the first and last messages must be the user's"
    assert all(message["content"] for message in body["messages"]), "an empty message"
    assert json.dumps(body).count('"cache_control"') <= 4, "too many cache marks"
    assert body.get("thinking", {}).get("budget_tokens", 1024) >= 1024, "too small a thinking budget"
    assert body.get("thinking", {}).get("budget_tokens", 0) < body["max_tokens"], "the thinking budget leaves no room"
    for tool in body.get("tools", ()):
        assert _TOOL_NAME.fullmatch(tool["name"]), "a bad tool name"
        assert not {"oneOf", "anyOf", "allOf"} & set(tool["input_schema"]), "a union at the top of a schema"
    asked, ids = [], []
    for role, blocks in turns:
        assert all(block["text"].strip() for block in blocks if block["type"] == "text"), "blank text"
        results = [block for block in blocks if block["type"] == "tool_result"]
        assert results == blocks[: len(results)], "results must come first"
        assert sorted(block["tool_use_id"] for block in results) == sorted(asked), "calls and results do not pair"
        uses = [block for block in blocks if block["type"] == "tool_use"]
        assert role == "assistant" or not uses, "a call from the user"
        assert all(_TOOL_NAME.fullmatch(use["id"]) and use["name"] for use in uses), "a call's id or name is bad"
        assert blocks[-1]["type"] != "thinking", "a message may not end with thinking"
        asked = [use["id"] for use in uses]
        ids += asked
    assert len(set(ids)) == len(ids), "a call's id is repeated"


def gemini_field(part, name):
    """The API takes camelCase and snake_case alike."""
    return part.get(name) or part.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name))


def check_gemini(body, signatures):
    contents = body["contents"]
    assert contents[0]["role"] == contents[-1]["role"] == "user", "the first and last turns must be the user's"
    # The two stand-ins that Google documents for calls which another model made.
    stand_ins = [b"skip_thought_signature_validator", b"context_engineering_is_the_way_to_go"]
    valid = {*signatures, *map(bytes.decode, [*stand_ins, *map(base64.b64encode, stand_ins)])}
    asked = []
    for content in contents:
        parts = content["parts"]
        assert content["role"] in ("user", "model") and parts, "a turn with no role or no parts"
        assert all(part != {"text": ""} for part in parts), "empty text"
        assert {gemini_field(part, "thoughtSignature") for part in parts} <= {None, *valid}, "a corrupted signature"
        answered = [result["name"] for part in parts if (result := gemini_field(part, "functionResponse"))]
        assert answered == asked, "calls and results do not pair"
        calls = [part for part in parts if gemini_field(part, "functionCall")]
        assert not calls or gemini_field(calls[0], "thoughtSignature"), "a call lost its signature"
        asked = [gemini_field(part, "functionCall")["name"] for part in calls]


def check_chat(body):
    assert not (flaw := find_flaw(body["messages"])), flaw
    for call in (call for message in body["messages"] for call in message.get("tool_calls") or ()):
        assert _TOOL_NAME.fullmatch(call["function"]["name"]), "a call's name is bad"
        # Servers parse them for the model's template, and gateways for the vendor.
        arguments = json.loads(call["function"]["arguments"])
        assert isinstance(arguments, dict), "arguments that are no object"
        check_unicode(arguments)


def check_mistral(body):
    """In the words of its API, and of its models' chat template."""
    messages = body["messages"]
    assert ("tool", "user") not in pairwise(each["role"] for each in messages), (
        "Unexpected role 'user' after role 'tool'"
    )
    roles = [each["role"] for each in messages if each["role"] in ("user", "assistant") and not each.get("tool_calls")]
    assert all(a != b for a, b in pairwise(roles)), "conversation roles must alternate user/assistant/user/assistant"
    for id in (each["tool_call_id"] for each in messages if each["role"] == "tool"):
        assert re.fullmatch("[a-zA-Z0-9]{9}", id), (
            f"Tool call id was {id} but must be a-z, A-Z, 0-9, with a length of 9"
        )


def check_responses(body, encrypted):
    """`encrypted` has the content of each reasoning item that was given out, by its id."""
    items, unanswered = body["input"], []
    for index, item in enumerate(items):
        kind = item.get("type", "message")
        if kind == "function_call":
            assert _TOOL_NAME.fullmatch(item["name"]) and len(item["call_id"]) <= 64, "a call's id or name is bad"
            unanswered.append(item["call_id"])
        elif kind == "function_call_output":
            assert item["call_id"] in unanswered, "No tool call found for function call output"
            unanswered.remove(item["call_id"])
        elif kind == "reasoning":
            assert item.get("encrypted_content") == encrypted[item["id"]], "the encrypted content was changed"
            reply = takewhile(lambda each: each.get("role") != "user" and "output" not in each, items[index:])
            assert any(each.get("type") != "reasoning" for each in reply), "reasoning without its following item"
    assert not unanswered, "No tool output found for function call"
