"""What is particular to Claude: signatures over the prefix, stop reasons, effort, and the order of its blocks."""

import asyncio
import json

import pytest
from aiohttp import web

from squad.core.messages import as_chat_message, result_message
from squad.core.tool import ToolResult
from squad.testing.background import BackgroundServer
from squad_workers.agent.model import Failure, ModelError, Request
from squad_workers.llm import open_model, preload, provider
from squad_workers.llm.claude import Claude, signs_the_prefix
from squad_workers.llm.wires import transport
from squad_workers.llm.wires.anthropic import messages as translation

START = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Look"}]
TOOLS = [{"type": "function", "function": {"name": "look", "description": "Look", "parameters": {"type": "object"}}}]
THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "signed"}
CALL = {"type": "tool_use", "id": "toolu_1", "name": "look", "input": {"at": "é"}}

own_wire = pytest.mark.parametrize("route", ["lean"], indirect=True)


def text(words):
    return {"type": "text", "text": words}


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


class Server:
    """Gives the replies in `script`, and then thinks and calls a tool. It refuses thinking under another prefix."""

    def __init__(self):
        self.script, self.bodies, self.signed = [], [], {}
        self.background = BackgroundServer(self.handle)
        self.memo = {}

    def ask(self, messages=START, tools=TOOLS, model="claude-opus-5-5", opener=None, **options):
        environment = {"ANTHROPIC_API_KEY": "key", "ANTHROPIC_API_BASE": self.background.url}
        model = (opener or open_model)(f"anthropic/{model}", environment, timeout=options.pop("timeout", 30))
        return asyncio.run(model.complete(Request(messages, tools, memo=self.memo, **options)))

    def step(self, messages, **options):
        reply = self.ask(messages, **options).message
        result = result_message(reply["tool_calls"][0]["id"], ToolResult.success("seen"))
        return [*messages, *json.loads(json.dumps([reply, result]))]

    def thoughts(self):
        blocks = [block for message in self.bodies[-1]["messages"] for block in message["content"]]
        return [block["signature"] for block in blocks if block["type"] == "thinking"]

    async def handle(self, http):
        body = await http.json()
        self.bodies.append(body)
        system, tools, messages = unmarked([body.get("system"), body.get("tools"), body["messages"]])
        if self.script:
            reply = self.script.pop(0)
            return await reply(http) if callable(reply) else self.respond(body, *reply)
        for index, message in enumerate(messages):
            for block in message["content"]:
                if block["type"] == "thinking" and self.signed[block["signature"]] != [system, tools, messages[:index]]:
                    error = {"type": "invalid_request_error", "message": "Invalid `signature` in `thinking` block"}
                    return web.json_response({"type": "error", "error": error}, status=400)
        number = str(len(self.signed) + 1)
        self.signed[number] = [system, tools, messages]
        return self.respond(body, [THOUGHT | {"signature": number}, CALL | {"id": f"toolu_{number}"}], "tool_use")

    def respond(self, body, content, stop, more=()):
        usage, end = {"input_tokens": 10, "output_tokens": 5}, {"stop_reason": stop, **dict(more)}
        message = {"id": "msg", "type": "message", "role": "assistant", "model": body["model"], "usage": usage}
        if not body.get("stream"):
            return web.json_response({**message, "content": content, **end})
        events = [{"type": "message_start", "message": {**message, "content": []}}, {"type": "ping"}]
        events += [{"type": "content_block_start", "index": n, "content_block": b} for n, b in enumerate(content)]
        events += [{"type": "message_delta", "delta": end, "usage": usage}, {"type": "message_stop"}]
        # Labelled as some proxies label it.
        return web.Response(text="".join(f"data: {json.dumps(e)}\n\n" for e in events), content_type="application/json")


@pytest.fixture
def claude():
    server = Server()
    yield server
    server.background.close()


def compacted(messages):
    return [*messages[:2], {"role": "user", "content": "Notes"}, *messages[4:]], TOOLS


def clipped(messages):
    return [*messages[:3], messages[3] | {"content": "s…"}, *messages[4:]], TOOLS


def with_another_tool(messages):
    return messages, [*TOOLS, {"type": "function", "function": TOOLS[0]["function"] | {"name": "peek"}}]


@pytest.mark.parametrize(("change", "kept"), [(compacted, []), (clipped, ["1"]), (with_another_tool, [])])
def test_only_thinking_from_under_another_prefix_is_left_out(claude, change, kept):
    messages = claude.step(claude.step(claude.step(START)))
    assert claude.thoughts() == ["1", "2"]
    messages, tools = change(messages)
    messages = claude.step(messages, tools=tools)
    assert claude.thoughts() == kept
    claude.memo = {}  # As on another worker.
    claude.step(messages, tools=tools)
    assert (claude.thoughts(), len(claude.bodies)) == ([*kept, "4"], 5)


def test_a_refused_signature_costs_one_request_and_not_the_session(claude):
    messages = claude.step(START)
    claude.signed["1"] = "another account's"
    claude.step(claude.step(messages))
    assert (claude.thoughts(), len(claude.bodies)) == (["2"], 4)


@own_wire
@pytest.mark.parametrize(("model", "kept"), [("claude-opus-4-6", ["signed"]), ("claude-opus-5-5", [])])
def test_a_transcript_moves_between_wires(claude, model, kept):
    def forced(*arguments, **options):
        return open_model(*arguments, **options, force_litellm=True)

    for first, second in ((open_model, forced), (forced, open_model)):
        claude.script = [([THOUGHT, CALL], "tool_use"), ([text("Done")], "end_turn")]
        claude.ask(claude.step(START, model=model, opener=first), model=model, opener=second)
        assert (claude.thoughts(), claude.bodies[-1]["messages"][1]["content"][-1]) == (kept, CALL)


@own_wire
def test_blocks_go_back_in_their_order(claude):
    blocks = [text("First."), THOUGHT, text("Second."), {"type": "redacted_thinking", "data": "x"}, CALL]
    claude.script = [(blocks, "tool_use")] * 2
    reply = claude.ask(claude.step(START)).message
    assert claude.bodies[-1]["messages"][1]["content"] == blocks
    assert as_chat_message(reply)["thinking_blocks"] == [blocks[1], blocks[3]]


@own_wire
def test_a_message_is_translated_once(claude, monkeypatch):
    seen, blocks = [], translation._blocks
    monkeypatch.setattr(translation, "_blocks", lambda message: seen.append(message["role"]) or blocks(message))
    claude.step(claude.step(claude.step(START)))
    assert seen == ["user", "assistant", "tool", "assistant", "tool"]


@pytest.mark.parametrize(
    ("stop", "finish"),
    [("end_turn", "stop"), ("stop_sequence", "stop"), ("max_tokens", "length"), ("refusal", "filtered")],
)
def test_stop_reasons(claude, stop, finish):
    claude.script = [([text("So")], stop)]
    assert claude.ask().finish == finish


@own_wire
@pytest.mark.parametrize(
    ("stop", "failure"),
    [("model_context_window_exceeded", Failure.OVERFLOW), ("schema_enforcement_failed", Failure.TRANSIENT)],
)
def test_some_stop_reasons_are_no_answer_even_with_text(claude, stop, failure):
    claude.script = [([text("So")], stop)]
    with pytest.raises(ModelError, match=stop) as caught:
        claude.ask()
    assert caught.value.failure is failure


@own_wire
def test_a_refusal_says_why(claude):
    claude.script = [([], "refusal", {"stop_details": {"category": "cyber", "explanation": "Not this."}})]
    assert claude.ask().message["content"] == "Refused (cyber: Not this.)"


@own_wire
def test_a_paused_reply_is_sent_back_and_goes_on(claude):
    claude.script = [([text("One, ")], "pause_turn"), ([text("two.")], "end_turn")]
    reply = claude.ask()
    assert (reply.message["content"], reply.usage.output_tokens) == ("One, two.", 10)
    assert claude.bodies[1]["messages"][-1] == {"role": "assistant", "content": [text("One, ")]}


@own_wire
def test_images_and_pdfs_are_blocks_of_a_result(claude):
    messages = claude.step(START)
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    pdf = {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,BBBB"}}
    claude.ask([*messages[:3], messages[3] | {"content": [text("Two"), image, pdf]}])
    assert claude.bodies[-1]["messages"][2]["content"][0]["content"][1:] == [
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}},
        {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "BBBB"}},
    ]


@own_wire
def test_an_error_in_the_stream_and_silence_are_told_plainly(claude, monkeypatch):
    async def overloaded(http):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        return web.Response(text=f"event: error\ndata: {json.dumps(error)}\n\n")

    async def silent(http):
        await web.StreamResponse().prepare(http)
        await asyncio.Event().wait()

    claude.script = [overloaded, silent]
    with pytest.raises(ModelError, match=r"failed: Overloaded$") as caught:
        claude.ask()
    assert caught.value.failure is Failure.TRANSIENT
    monkeypatch.setattr(transport, "LEAST_SILENCE_SECONDS", 0)
    with pytest.raises(ModelError, match=r"sent nothing for 0\.5 s"):
        claude.ask(timeout=1)


@own_wire
def test_litellm_translates_options_and_makes_the_call_once_it_has_moved(claude, monkeypatch):
    options = {"model": "claude-opus-4-6", "model_options": {"stop": ["END"], "temperature": 0.5}}
    claude.ask(**options)
    assert {"stream": True, "stop_sequences": ["END"], "temperature": 0.5}.items() <= claude.bodies[0].items()
    preload()
    with monkeypatch.context() as patch:
        patch.setattr("litellm.utils.get_optional_params", None)
        claude.ask(**options)
    monkeypatch.setattr(provider, "model_map", dict)
    claude.ask(**options)
    assert [(body.get("stream", False), body["temperature"]) for body in claude.bodies[1:]] == [(False, 0.5)] * 2


def adaptive(effort):
    return {"thinking": {"type": "adaptive"}, "output_config": {"effort": effort}}


@own_wire
@pytest.mark.parametrize(
    ("model", "effort", "max_tokens", "expected"),
    [
        ("claude-haiku-4-5", "high", 64_000, {"thinking": {"type": "enabled", "budget_tokens": 16_000}}),
        ("claude-haiku-4-5", "high", 4000, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ("claude-haiku-4-5", "high", 1000, {}),
        ("claude-sonnet-4-6", "xhigh", 1000, adaptive("high")),
        ("claude-sonnet-4-6", "none", 1000, {}),
        ("claude-opus-4-7", "xhigh", 1000, adaptive("xhigh")),
        ("claude-opus-5", "none", 1000, {"thinking": {"type": "disabled"}}),
        ("claude-sonnet-5-5", "none", 1000, {"thinking": {"type": "between_tools"}}),
        ("claude-opus-5-5", "none", 1000, adaptive("low")),
        ("claude-opus-9-1", "max", 1000, adaptive("max")),
    ],
)
def test_effort_by_family(model, effort, max_tokens, expected):
    assert Claude(model).thinking(effort, max_tokens) == expected


@own_wire
def test_which_models_sign_the_prefix():
    newer = ["claude-fable-5-1", "anthropic/claude-opus-5.5", "us.anthropic.claude-sonnet-5-5-v1:0", "claude-opus-6"]
    older = ["claude-opus-5", "claude-3-5-sonnet-20241022", "claude-sonnet-4-20250514", "qwen3"]
    assert list(filter(signs_the_prefix, newer + older)) == newer
