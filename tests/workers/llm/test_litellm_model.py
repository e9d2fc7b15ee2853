import asyncio
import email.utils
import resource
import socket
import subprocess
import sys
import time

import pytest

from squad.core.errors import NoRouteError
from squad.testing import Call, Cut, Fault, Gate, Hang, Reply
from squad_workers.agent.model import Failure, ModelError, Request
from squad_workers.llm import Facts, model_facts, open_model

TASK = [{"role": "user", "content": "Go"}]

both_ways = pytest.mark.parametrize("on_text", [None, lambda text: None], ids=["whole", "streamed"])


def model_of(server, timeout=60):
    return open_model(server.name, {"OPENAI_BASE_URL": server.url}, timeout=timeout)


def ask(server, messages=TASK, timeout=60, **options):
    return asyncio.run(model_of(server, timeout).complete(Request(messages, **options)))


def failure(server, **options):
    with pytest.raises(ModelError) as caught:
        ask(server, **options)
    return caught.value


def test_it_streams_only_for_a_watcher(scripted):
    scripted.script = ["=" * 4000]
    pieces = []
    whole, streamed = ask(scripted), ask(scripted, on_text=pieces.append)
    assert whole == streamed and whole.usage.cost is None
    assert len(pieces) > 1 and "".join(pieces) == whole.message["content"]
    assert [bool(request.body.get("stream")) for request in scripted.requests] == [False, True]


@both_ways
def test_finish_reasons(scripted, on_text):
    scripted.script = ["A long reply"]
    assert ask(scripted, max_tokens=1, on_text=on_text).finish == "length"
    scripted.script = [Call("write_file", '{"content": "A long file"}')]
    assert ask(scripted, max_tokens=2, on_text=on_text).finish == "length"
    scripted.script = [Reply("No", finish_reason="content_filter")]
    assert ask(scripted, on_text=on_text).finish == "filtered"


@both_ways
def test_ids_are_made_unique_across_the_transcript(scripted, on_text):
    scripted.script = lambda request: [Call("a", id="same"), Call("b", id="same"), Call("c", "{oops", id="")]
    messages = list(TASK)
    for _ in range(2):
        message = ask(scripted, messages, on_text=on_text).message
        assert [call["function"]["arguments"] for call in message["tool_calls"]] == ["{}", "{}", "{oops"]
        messages += [
            message,
            *({"role": "tool", "tool_call_id": c["id"], "content": ""} for c in message["tool_calls"]),
        ]
    assert len({message["tool_call_id"] for message in messages if message.get("tool_call_id")}) == 6


@both_ways
def test_an_empty_reply_shows_as_empty_and_can_be_sent_back(scripted, on_text):
    scripted.script = ["", "Sorry"]
    empty = ask(scripted, on_text=on_text).message
    assert empty == {"role": "assistant", "content": ""}
    assert ask(scripted, [*TASK, empty, *TASK]).message["content"] == "Sorry"


@both_ways
def test_a_cut_is_transient_and_has_no_status(scripted, on_text):
    scripted.script = [Cut()]
    error = failure(scripted, on_text=on_text)
    assert (error.failure, error.status, len(scripted.requests)) == (Failure.TRANSIENT, None, 1)


def test_a_refused_connection_is_transient_and_names_the_address():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        model = open_model("openai/x", {"OPENAI_BASE_URL": f"http://{address}/v1"}, timeout=5)
        with pytest.raises(ModelError, match=address) as caught:
            asyncio.run(model.complete(Request(TASK)))
    assert (caught.value.failure, caught.value.status) == (Failure.TRANSIENT, None)


def test_retry_after_may_be_a_date_or_nonsense(scripted):
    scripted.script = [Fault(503, retry_after=email.utils.formatdate(time.time() + 1000, usegmt=True))]
    assert 900 < failure(scripted).retry_after <= 1000
    for nonsense in ("soon", "nan"):
        scripted.script = [Fault(503, retry_after=nonsense)]
        assert failure(scripted).retry_after is None


def test_the_deadline_ends_a_hang(scripted):
    scripted.script = [Hang()]
    error = failure(scripted, timeout=0.3)
    assert (error.failure, error.status) == (Failure.TRANSIENT, None) and "within 0.3 s" in str(error)


@both_ways
def test_cancelling_hangs_up(scripted, on_text):
    scripted.script = [Hang()]

    async def scenario():
        call = asyncio.create_task(model_of(scripted).complete(Request(TASK, on_text=on_text)))
        await asyncio.to_thread(scripted.wait_for, lambda request: True)
        call.cancel()
        with pytest.raises(asyncio.CancelledError):
            await call
        await asyncio.to_thread(scripted.wait_for, lambda request: request.aborted)

    asyncio.run(scenario())
    assert len(scripted.requests) == 1


@pytest.mark.slow
def test_more_than_a_thousand_calls_are_in_flight_at_once(scripted):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    gate, count = Gate(), 1010

    def open_for_the_last(request):
        if len(scripted.requests) == count:
            gate.open()
        return gate.then("Go")

    async def scenario():
        model = model_of(scripted, timeout=100)
        return await asyncio.gather(*(model.complete(Request(TASK)) for _ in range(count)))

    scripted.script = open_for_the_last
    assert [reply.message["content"] for reply in asyncio.run(scenario())] == ["Go"] * count


def test_a_missing_key_is_said_before_any_call():
    with pytest.raises(NoRouteError, match="ANTHROPIC_API_KEY"):
        open_model("anthropic/claude-opus-4-6", {}, timeout=1)


def test_facts():
    opus = model_facts("anthropic/claude-opus-4-6")
    assert opus.window >= 200_000 and opus.cache_read_price < opus.input_price < opus.output_price
    assert model_facts("cline/anthropic/claude-opus-4.6") == model_facts("openrouter/anthropic/claude-opus-4.6") == opus
    assert model_facts("cline/google/gemini-3-flash-preview").priced
    assert model_facts("openai/scripted") == model_facts("hosted_vllm/gpt-5.5") == Facts()
    gpt = model_facts("openai/gpt-5.5")
    assert gpt.cost(300_000, 0) == pytest.approx(2 * 3 * gpt.cost(100_000, 0))


def test_opening_a_model_and_reading_facts_leave_litellm_unimported():
    code = (
        "import sys; from squad_workers.llm import *; open_model('ollama/x', {}, timeout=1);"
        "assert model_facts('openai/gpt-5.5').priced and 'litellm' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
