"""What is particular to OpenAI's Responses API, on the transport and through LiteLLM."""

import asyncio
import json

import pytest
from aiohttp import web

from squad.core.messages import result_message
from squad.core.tool import ToolResult
from squad.testing.background import BackgroundServer
from squad_workers.agent.model import Failure, ModelError, Request
from squad_workers.llm import open_model
from squad_workers.llm.efforts import nearest_effort
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.provider import wire_for
from tests.workers.llm.test_wires import START, TOOLS, both_ways
from tests.workers.llm.wires import ARGUMENTS, OpenAI, Responses, Say

PNG, PDF = "data:image/png;base64,aW1n", "data:application/pdf;base64,cGRm"
MEDIA = [
    {"type": "text", "text": "Here."},
    {"type": "image_url", "image_url": {"url": PNG}},
    {"type": "file", "file": {"filename": "a.pdf", "file_data": PDF}},
]
transport_only = pytest.mark.parametrize("route", ["lean"], indirect=True)


@pytest.fixture
def server():
    server = Responses()
    yield server
    server.server.close()


def ask(server, messages=START, stream=False, name=None, **fields):
    model = open_model(name or server.name, server.environment, timeout=30)
    fields.setdefault("on_text", (lambda text: None) if stream else None)
    return asyncio.run(model.complete(Request(messages, TOOLS, **fields)))


def will_say(server, *output, incomplete=None):
    server.answer = lambda seen: server.reply(seen.body, list(output), incomplete)


def answered(reply):
    result = result_message(reply.message["tool_calls"][0]["id"], ToolResult.success("print(1)"))
    return json.loads(json.dumps([*START, reply.message, result]))


@both_ways
def test_commentary_is_not_the_answer_and_each_phase_goes_back(server, stream, route):
    if route == "litellm":  # It sends a reply's text without an id, for which the SDK has no type.
        server.check = lambda seen: None
    will_say(server, server.reasoning, server.message("Hm.", "commentary"), server.message("Done", "final_answer"))
    shown = []
    reply = ask(server, on_text=shown.append if stream else None)
    assert (reply.message["content"], "".join(shown)) == ("Done", "Done" if stream else "")

    ask(server, [*START, reply.message, {"role": "user", "content": "Go on"}])
    sent = server.requests[-1].body["input"][-4:-1]
    assert [item.get("phase", item["type"]) for item in sent] == ["reasoning", "commentary", "final_answer"]


@both_ways
def test_commentary_alone_is_no_answer(server, stream):
    will_say(server, server.message("I will look.", "commentary"))
    assert not ask(server, stream=stream).message["content"]


@transport_only
def test_items_go_back_as_they_came(server):
    output = [server.reasoning, server.message("Hm.", "commentary"), server.call(1, "read_file", ARGUMENTS)]
    will_say(server, *output)
    ask(server, answered(ask(server)))
    assert server.requests[-1].body["input"][1:-1] == output


def test_nothing_is_stored_and_no_tool_is_strict(server):
    ask(server, effort="max", max_tokens=900, model_options={"temperature": 0.5, "verbosity": "low", "seed": 1})
    body = server.requests[-1].body
    assert (body["store"], body["tools"][0]["strict"]) == (False, False)
    assert body["include"] == ["reasoning.encrypted_content"] and body["prompt_cache_key"]
    assert (body["reasoning"], body["text"], body["max_output_tokens"]) == (
        {"effort": "xhigh"},
        {"verbosity": "low"},
        900,
    )
    assert not {"temperature", "seed"} & body.keys()


@transport_only
@pytest.mark.parametrize(
    ("name", "wanted", "sent"),
    [
        ("openai/gpt-5", "none", "minimal"),
        ("openai/gpt-5.5", "minimal", "low"),
        ("openai/gpt-5.1", "xhigh", "high"),
        ("openai/gpt-5-pro", "low", "high"),
        ("openai/gpt-6-astra", "none", "low"),
        ("openai/gpt-9", "max", "max"),
        ("openai/gpt-4.1", "high", None),
    ],
)
def test_an_effort_becomes_the_nearest_that_the_model_has(name, wanted, sent):
    assert nearest_effort(name, wanted) == sent


@both_ways
@pytest.mark.parametrize(("reason", "finish"), [("max_output_tokens", "length"), ("content_filter", "filtered")])
def test_an_incomplete_response_is_no_normal_stop(server, stream, reason, finish):
    will_say(server, server.message("Half", "final_answer"), incomplete=reason)
    assert ask(server, stream=stream).finish == finish


@transport_only
def test_a_refusal_is_filtered(server):
    refusal = server.message("", "final_answer") | {"content": [{"type": "refusal", "refusal": "No."}]}
    server.split = lambda item: ({}, [])
    will_say(server, refusal)
    reply = ask(server)
    assert (reply.finish, reply.message["content"]) == ("filtered", "No.")


@pytest.mark.parametrize("kind", ["error", "response.failed"])
@pytest.mark.parametrize(
    ("code", "failure"),
    [
        ("server_error", Failure.TRANSIENT),
        ("rate_limit_exceeded", Failure.RATE_LIMITED),
        ("invalid_prompt", Failure.REFUSED),
        ("context_length_exceeded", Failure.OVERFLOW),
    ],
)
@transport_only
def test_an_error_after_some_text_is_sorted_by_its_code(server, kind, code, failure):
    error = {"code": code, "message": "No luck"}
    last = {"type": kind, **(error if kind == "error" else {"response": {"error": error, "output": []}})}
    server.answer = lambda seen: [*server.reply(seen.body, [server.message("Half", None)])[:-1], last]
    with pytest.raises(ModelError, match=r"failed: No luck$") as caught:
        ask(server)
    assert caught.value.failure is failure


@transport_only
def test_images_and_pdfs_go_in_a_task_and_in_a_result(server):
    system, task, reply, result = answered(ask(server))
    ask(server, [system, task | {"content": MEDIA}, reply, result | {"content": MEDIA}])
    items = server.requests[-1].body["input"]
    assert items[0]["content"] == items[-1]["output"]
    assert (items[0]["content"][1]["image_url"], items[0]["content"][2]["file_data"]) == (PNG, PDF)


@transport_only
def test_reasoning_that_the_provider_refuses_is_left_out(server):
    messages, check = answered(ask(server)), server.check

    def refuse_reasoning(seen):
        check(seen)
        if any(item.get("id") for item in seen.body["input"]):
            raise ValueError("The encrypted content could not be verified.")

    server.check, server.script = refuse_reasoning, [Say("Done")]
    assert ask(server, messages).message["content"] == "Done"
    assert len(server.refused) == 1


@transport_only
@pytest.mark.parametrize(
    ("model", "url", "expected"),
    [
        ("gpt-4.1", None, "responses"),
        ("gpt-5.5", "https://eu.api.openai.com/v1", "responses"),
        ("gpt-4o-search-preview", None, "via_litellm"),
        ("gpt-5.5", "http://proxy/v1", "openai_chat"),
        ("gpt-5.3-codex", "http://proxy/v1", "responses"),
        ("deepseek-v4-pro", "http://proxy/v1", "openai_chat"),
        ("responses/mine", "http://proxy/v1", "responses"),
    ],
)
def test_which_api_a_name_gets(model, url, expected):
    assert wire_for(Endpoint("openai", model, url, "key", frozenset())) == expected


def test_a_server_with_only_chat_completions_gets_those_even_with_an_effort():
    chat = OpenAI()
    try:
        assert ask(chat, effort="high", max_tokens=900).message["tool_calls"]
    finally:
        chat.server.close()
    (seen,) = chat.requests
    assert (seen.body["reasoning_effort"], seen.body["max_completion_tokens"]) == ("high", 900)


@pytest.mark.parametrize("has_responses", [True, False])
def test_a_proxy_that_refuses_chat_completions_is_asked_for_a_response(server, has_responses):
    paths = []

    async def handle(http):
        paths.append(http.path)
        if http.path == "/v1/responses":
            return await server.handle(http) if has_responses else web.Response(status=404)
        return web.json_response({"error": {"message": "Please use /v1/responses instead."}}, status=400)

    async def two_steps(model):
        first = await model.complete(Request(START, TOOLS))
        return await model.complete(Request(answered(first), TOOLS))

    proxy = BackgroundServer(handle)
    model = open_model("openai/gpt-5.5", server.environment | {"OPENAI_BASE_URL": f"{proxy.url}/v1"}, timeout=30)
    try:
        if has_responses:
            assert asyncio.run(two_steps(model)).message["content"] == "Done"
            assert paths == ["/v1/chat/completions", "/v1/responses", "/v1/responses"]
        else:
            with pytest.raises(ModelError, match="answered 400: Please use"):
                asyncio.run(two_steps(model))
    finally:
        proxy.close()
