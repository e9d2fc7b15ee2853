"""The contract of `Wire`. Each test runs against every provider's server, on its usual wire and through LiteLLM."""

import asyncio
import copy
import json

import pytest

from squad.config.routes import available_routes, resolve
from squad.core.messages import keeping, result_message, without_extras
from squad.core.tool import ToolResult
from squad_workers.agent.model import Failure, ModelError, Request
from squad_workers.llm import Facts, model_facts, open_model, provider
from squad_workers.llm.endpoint import Endpoint
from tests.workers.llm.wires import ARGUMENTS, KEY, SIGNATURE, WIRES

START = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Read a.py"}]
PARAMETERS = {"type": "object", "properties": {"path": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "read_file", "description": "Read", "parameters": PARAMETERS}}]

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def only(*names):
    return pytest.mark.parametrize("wire", names, indirect=True)


def ask(wire, messages=START, stream=False, **options):
    model = open_model(wire.name, wire.environment, timeout=30, **options)
    return asyncio.run(model.complete(Request(messages, TOOLS, on_text=(lambda text: None) if stream else None)))


def failure(wire, stream=False):
    with pytest.raises(ModelError) as caught:
        ask(wire, stream=stream)
    return caught.value


def answered(reply):
    result = result_message(reply.message["tool_calls"][0]["id"], ToolResult.success("print(1)"))
    return json.loads(json.dumps([*START, reply.message, result]))


@only("anthropic", "gemini", "openai", "openrouter", "cline")
def test_one_key_routes_a_bundled_choice_to_its_provider(wire):
    routes = available_routes(wire.environment)
    assert resolve("cline/anthropic/claude-opus-4.6", routes, replaceable=True).model == wire.name


@both_ways
def test_a_tool_call_and_its_reasoning_round_trip(wire, stream):
    first = ask(wire, stream=stream)
    (call,) = first.message["tool_calls"]
    assert (call["function"]["name"], json.loads(call["function"]["arguments"])) == ("read_file", ARGUMENTS)
    assert all(first.message.values())
    messages = answered(first)
    before = copy.deepcopy(messages)
    second = ask(wire, messages, stream)
    assert (without_extras(second.message), second.finish) == ({"role": "assistant", "content": "Done"}, "stop")
    assert messages == before
    assert len(wire.requests) == 2


def test_every_wire_has_a_server_here():
    reached = set()
    for kind in WIRES.values():
        environment = {kind.url_variable: "http://127.0.0.1:1"} | (
            {kind.key_variable: KEY} if kind.key_variable else {}
        )
        reached.add(provider.wire_for(Endpoint.of(kind.name, environment)))
    assert reached == set(provider.WIRES)


@both_ways
def test_outside_its_extras_a_reply_is_in_openais_format(wire, stream):
    message = without_extras(ask(wire, stream=stream).message)
    assert set(message) == {"role", "tool_calls"}
    assert set(message["tool_calls"][0]) == {"id", "type", "function"}
    assert SIGNATURE not in json.dumps(message)


def test_no_extras_reach_the_provider_but_what_the_wire_kept(wire):
    messages = answered(ask(wire))
    other = keeping({}, "another", {"fields": {"reasoning_content": "foreign"}})["squad"]["wires"]
    messages[2].setdefault("squad", {}).setdefault("wires", {}).update(other)
    assert ask(wire, messages).message["content"] == "Done"
    sent = json.dumps(wire.requests[-1].body)
    assert not [extra for extra in ('"squad"', '"ok"', "foreign") if extra in sent]


def test_a_reply_of_store_format_1_goes_back_with_its_signatures(wire):
    result = {"role": "tool", "tool_call_id": wire.format_1["tool_calls"][0]["id"], "content": "print(1)"}
    assert ask(wire, [*START, wire.format_1, result]).message["content"] == "Done"


def test_a_watcher_gets_the_answers_text_and_no_reasoning(wire):
    model, pieces = open_model(wire.name, wire.environment, timeout=30), []
    first = asyncio.run(model.complete(Request(START, TOOLS, on_text=pieces.append)))
    asyncio.run(model.complete(Request(answered(first), TOOLS, on_text=pieces.append)))
    assert "".join(pieces) == "Done"


@pytest.mark.parametrize("arguments", ['{"path": "a', "[1]", '{"n": NaN}'])
def test_malformed_arguments_do_not_spoil_later_requests(wire, arguments):
    messages = answered(ask(wire))
    messages[2]["tool_calls"][0]["function"]["arguments"] = arguments
    assert ask(wire, messages).message["content"] == "Done"
    assert messages[2]["tool_calls"][0]["function"]["arguments"] == arguments


@both_ways
def test_usage_and_cost(wire, stream):
    usage = ask(wire, stream=stream).usage
    provider, facts = wire.name.partition("/")[0], model_facts(wire.name)
    assert (usage.requests, usage.input_tokens, usage.output_tokens) == (1, 100, 20)
    assert usage.cached_tokens == (0 if provider == "ollama_chat" else 60)
    known = {"anthropic": (30 * 5 + 60 * 0.5 + 10 * 6.25 + 20 * 25) / 1e6, "ollama_chat": 0}
    known |= {"openrouter": 0.125, "cline": 0.125}
    assert usage.cost == pytest.approx(known.get(provider, facts.cost(100, 20, 60)))


@only("openrouter", "cline")
@both_ways
def test_a_gateway_is_priced_as_its_vendor_unless_someone_knows_better(wire, stream):
    assert ask(wire, stream=stream, facts=Facts(input_price=1, output_price=2)).usage.cost == 140
    wire.cost = None
    assert ask(wire, stream=stream).usage.cost == pytest.approx((40 * 5 + 60 * 0.5 + 20 * 25) / 1e6)


def test_only_claude_gets_cache_marks(wire):
    ask(wire, answered(ask(wire)))
    body = wire.requests[-1].body
    assert json.dumps(body).count('"cache_control"') == (3 if "claude" in wire.name else 0)
    if "claude" in wire.name:
        assert body["messages"][-1]["content"][-1]["cache_control"] == {"type": "ephemeral"}


def test_a_stream_that_just_ends_is_transient(wire):
    wire.truncate = True
    error = failure(wire, stream=True)
    assert (error.failure, error.status) == (Failure.TRANSIENT, None)


@both_ways
def test_each_status_takes_one_request_and_hides_the_key(wire, stream):
    expected = dict.fromkeys([400, 401, 402, 403, 404, 422], Failure.REFUSED)
    expected |= {429: Failure.RATE_LIMITED} | dict.fromkeys([408, 500, 503, 529], Failure.TRANSIENT)
    for status, kind in expected.items():
        wire.requests.clear()
        wire.fault = status, {"error": {"message": f"No\n\x1bluck {wire.key_variable and KEY}"}}, {"Retry-After": "7"}
        error = failure(wire, stream)
        assert (error.failure, error.status, error.retry_after, len(wire.requests)) == (kind, status, 7, 1)
        assert str(error).startswith(f"{wire.name} answered {status}: No luck") and KEY not in str(error)


@both_ways
def test_overflow_is_recognised(wire, stream):
    message = {
        "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
        "gemini": "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "openai": "Your input exceeds the context window of this model.",
        "ollama_chat": "the input length exceeds the context length",
    }.get(wire.name.partition("/")[0], "This endpoint's maximum context length is 200000 tokens.")
    wire.fault = 400, {"error": {"message": message}}, {}
    assert failure(wire, stream).failure is Failure.OVERFLOW


def test_no_credit_is_refused(wire):
    wire.fault = 429, {"error": {"message": "You exceeded your current quota.", "code": "insufficient_quota"}}, {}
    assert failure(wire).failure is Failure.REFUSED


@only("gemini")
@both_ways
def test_geminis_quota_per_minute_is_a_rate_limit_with_a_delay(wire, stream):
    body = {"message": "You exceeded your current quota, check your billing.", "details": [{"retryDelay": "31s"}]}
    wire.fault = 429, {"error": body}, {}
    error = failure(wire, stream)
    assert (error.failure, error.retry_after) == (Failure.RATE_LIMITED, 31)


@only("anthropic", "gemini", "openai", "openrouter", "ollama")
@pytest.mark.parametrize("body", [{}, {"choices": []}, [1]])
@both_ways
def test_a_reply_that_is_no_completion_is_an_error(wire, body, stream):
    wire.fault = 200, body, {}
    assert failure(wire, stream).failure is Failure.TRANSIENT


@both_ways
def test_squad_makes_the_call_itself_unless_litellm_must(wire, stream, route):
    ask(wire, stream=stream)

    is_lean = route == "lean" and provider.wire_for(Endpoint.of(wire.name, wire.environment)) != "via_litellm"
    assert ("aiohttp" in wire.requests[0].headers["User-Agent"]) == is_lean


@only("openrouter")
@pytest.mark.parametrize(
    ("code", "message", "expected"),
    [(502, "Upstream broke", Failure.TRANSIENT), (400, "maximum context length is 9", Failure.OVERFLOW)],
)
@both_ways
def test_an_error_inside_a_200_is_an_error(wire, code, message, expected, stream):
    body = {"error": {"code": code, "message": message}}
    wire.answer = lambda seen: [body] if stream else body

    error = failure(wire, stream)

    assert (error.failure, message in str(error)) == (expected, True)


@only("openrouter")
@pytest.mark.parametrize(
    ("status", "body"),
    [
        (503, {"error": None, "message": "Busy"}),
        (503, {"error": True, "message": "Busy"}),
        (503, {"error": ["Busy"]}),
        (200, {"choices": [{"finish_reason": "error", "message": {"role": "assistant", "content": ""}}]}),
    ],
)
def test_an_error_of_any_shape_is_worth_another_try(wire, status, body):
    wire.fault = status, body, {}
    assert failure(wire).failure is Failure.TRANSIENT


@only("openrouter")
def test_a_stream_may_hold_comments_crlf_and_very_long_events(wire):
    frame, text = wire.frame, "é" * 200_000
    wire.frame = lambda event: f": still working\n\n{frame(event)}".replace("\n", "\r\n")
    wire.answer = lambda seen: wire.reply(seen.body, None, [{"content": text}, {"content": "."}], "stop")
    assert ask(wire, stream=True).message["content"] == text + "."


@pytest.mark.parametrize(
    ("wire", "route"),
    [("anthropic", "lean"), ("responses", "lean"), ("gemini", "lean"), ("gemini", "litellm")],
    indirect=True,
)
def test_a_reply_that_ends_as_no_answer_is_still_billed(wire, route):
    """LiteLLM passes on the reason and the usage only for Gemini."""
    endings = {
        "anthropic": lambda seen: wire.reply(seen.body, [{"type": "text", "text": "Hm"}], "schema_enforcement_failed"),
        "gemini": lambda seen: wire.reply(seen, [{"text": "Hm"}], "MALFORMED_FUNCTION_CALL"),
        "openai": lambda seen: wire.reply(seen.body, [wire.message("Hm", None)], "interrupted"),
    }
    wire.answer = endings[wire.name.partition("/")[0]]
    usage = failure(wire).usage
    assert (usage.requests, usage.input_tokens, usage.output_tokens, usage.cost > 0) == (1, 100, 20, True)
