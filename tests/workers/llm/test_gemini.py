"""What is particular to Gemini, on the transport and through LiteLLM."""

import asyncio

import pytest

from squad_workers.agent.model import Failure, ModelError, Request
from squad_workers.llm import open_model
from tests.workers.llm.test_responses import MEDIA, answered, transport_only
from tests.workers.llm.test_wires import START, TOOLS, both_ways
from tests.workers.llm.wires import ARGUMENTS, SIGNATURE, Gemini, Say

CALL = {"functionCall": {"name": "read_file", "args": ARGUMENTS}}
NO_ANSWER = [
    "MALFORMED_FUNCTION_CALL",
    "UNEXPECTED_TOOL_CALL",
    "MALFORMED_RESPONSE",
    "MISSING_THOUGHT_SIGNATURE",
    "TOO_MANY_TOOL_CALLS",
    "OTHER",
]


@pytest.fixture
def server():
    server = Gemini()
    yield server
    server.server.close()


def ask(server, messages=START, stream=False, **fields):
    model = open_model(server.name, server.environment, timeout=30)
    return asyncio.run(model.complete(Request(messages, TOOLS, on_text=(lambda _: None) if stream else None, **fields)))


def will_say(server, *parts, reason="STOP"):
    server.answer = lambda seen: server.reply(seen, list(parts), reason)


@both_ways
def test_text_before_a_broken_ending_is_no_answer(server, stream):
    for reason in NO_ANSWER:
        will_say(server, {"text": "I will "}, {"text": "read it."}, reason=reason)
        with pytest.raises(ModelError, match=f"no answer, and stopped with {reason}") as caught:
            ask(server, stream=stream)
        assert caught.value.failure is Failure.TRANSIENT


@both_ways
def test_a_cut_or_blocked_reply_is_no_normal_stop(server, stream):
    blocked = dict.fromkeys(["SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII"], "filtered")
    for reason, finish in {"MAX_TOKENS": "length", **blocked}.items():
        will_say(server, {"text": "Half"}, reason=reason)
        assert ask(server, stream=stream).finish == finish


@both_ways
def test_a_blocked_prompt_is_filtered(server, stream):
    body = {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}, "usageMetadata": {"promptTokenCount": 9}}
    server.answer = lambda seen: [body] if "stream" in seen.path else body
    assert ask(server, stream=stream).finish == "filtered"


@transport_only
def test_a_continuation_is_followed_and_counted(server):
    def answer(seen):
        if seen.body.get("continuationToken") == "more":
            return server.reply(seen, [{"text": "ne"}], "STOP")
        events = server.reply(seen, [{"text": "Do"}], "CONTINUATION")
        events[-1]["candidates"][0]["continuationToken"] = "more"
        return events

    server.answer = answer
    reply = ask(server)
    assert (reply.message["content"], reply.finish, reply.usage.output_tokens) == ("Done", "stop", 40)


@transport_only
def test_an_error_after_some_text_is_sorted_by_its_code(server):
    error = {"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down"}}
    server.answer = lambda seen: [server.candidate([{"text": "Half"}]), error]
    with pytest.raises(ModelError, match=r"failed: Slow down$") as caught:
        ask(server)
    assert caught.value.failure is Failure.RATE_LIMITED


@transport_only
def test_parts_go_back_as_they_came_and_a_result_names_its_call(server):
    call = {"functionCall": CALL["functionCall"] | {"id": "7"}, "thoughtSignature": SIGNATURE}
    parts = [{"text": "First"}, call, {"text": "Then"}, {"text": "", "thoughtSignature": SIGNATURE}]
    will_say(server, *parts)
    ask(server, answered(ask(server)))
    _, reply, results = server.requests[-1].body["contents"]
    assert reply["parts"] == parts
    assert results["parts"] == [
        {"functionResponse": {"id": "7", "name": "read_file", "response": {"output": "print(1)"}}}
    ]


@transport_only
def test_a_signature_that_gemini_refuses_gives_way_to_its_stand_in(server):
    will_say(server, CALL | {"thoughtSignature": "b3RoZXI="})
    messages, check = answered(ask(server)), server.check

    def refuse(seen):
        if "b3RoZXI=" in str(seen.body):
            raise ValueError("Corrupted thought signature.")
        check(seen)

    server.check, server.script = refuse, [Say("Done")]
    assert ask(server, messages).message["content"] == "Done"
    assert len(server.refused) == 1


@transport_only
@pytest.mark.parametrize("model", ["gemini-3-flash-preview", "gemini-2.5-flash"])
def test_a_results_images_and_pdfs_go_where_the_model_takes_them(server, model):
    server.name = f"gemini/{model}"
    *earlier, result = answered(ask(server))
    ask(server, [*earlier, result | {"content": MEDIA}])
    parts = server.requests[-1].body["contents"][-1]["parts"]
    media = parts[1:] if "2.5" in model else parts[0]["functionResponse"]["parts"]
    assert [part["inlineData"]["mimeType"] for part in media] == ["image/png", "application/pdf"]


@transport_only
@pytest.mark.parametrize(
    ("model", "effort", "thinking"),
    [
        ("gemini-3-flash-preview", "none", {"thinkingLevel": "minimal"}),
        ("gemini-3.1-pro-preview", "minimal", {"thinkingLevel": "low"}),
        ("gemini-3.1-pro-preview", "max", {"thinkingLevel": "high"}),
        ("gemini-4-neon", "max", {"thinkingLevel": "xhigh"}),
        ("gemini-2.5-flash", "none", {"thinkingBudget": 0}),
        ("gemini-2.5-pro", "none", {"thinkingBudget": 512}),
        ("gemini-2.5-pro", "max", {"thinkingBudget": 24576}),
        ("gemma-3-27b-it", "high", None),
    ],
)
def test_effort_and_options_take_the_familys_form(server, model, effort, thinking):
    server.name = f"gemini/{model}"
    ask(server, effort=effort, max_tokens=900, model_options={"top_p": 0.5, "stop": ["x"], "min_p": 0.1})
    config = server.requests[-1].body["generationConfig"]
    assert config.pop("thinkingConfig", None) == thinking
    assert config == {"topP": 0.5, "stopSequences": ["x"], "maxOutputTokens": 900}
