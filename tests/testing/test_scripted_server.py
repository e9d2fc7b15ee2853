import asyncio
import json
import resource

import aiohttp
import pytest

from squad.testing import Call, Cut, Fault, Gate, Hang, Reply, ScriptedModel, call

TASK = {"role": "user", "content": "Look around"}
ASKS = {"role": "assistant", "tool_calls": [{"id": "a", "function": {"name": "search", "arguments": "{}"}}]}
RESULT = {"role": "tool", "tool_call_id": "a", "content": "found"}


async def send(url, *messages, **options):
    body = {"model": "scripted", "messages": list(messages or [TASK]), **options}
    async with aiohttp.request("POST", f"{url}/chat/completions", json=body) as response:
        return response, await response.text()


def post(model, *messages, **options):
    return asyncio.run(send(model.url, *messages, **options))


def choice(model, *messages, **options):
    return json.loads(post(model, *messages, **options)[1])["choices"][0]


def test_a_sequence_answers_by_step_and_says_when_it_runs_out():
    with ScriptedModel([[call("get_skill", name="x"), Call("search", "{oops")], "Done"]) as model:
        assert choice(model, TASK, ASKS, RESULT)["message"]["content"] == "Done"
        calls = choice(model)["message"]["tool_calls"]
        assert [each["function"]["arguments"] for each in calls] == ['{"name": "x"}', "{oops"]
        response, text = post(model, TASK, ASKS, RESULT, ASKS, RESULT)
        assert response.status == 400 and "needs answer 3" in text


def test_a_request_describes_its_transcript():
    async def echo(request):
        return request.last

    system = {"role": "system", "content": [{"type": "text", "text": "Be brief"}]}
    with ScriptedModel(echo) as model:
        answer = choice(model, system, TASK, ASKS, RESULT, tools=[{"function": {"name": "search"}}])
    (seen,) = model.requests
    assert answer["message"]["content"] == "found"
    assert (seen.system, seen.task, seen.step, seen.aborted) == ("Be brief", "Look around", 1, False)
    assert (seen.results, seen.tools, seen.model) == (["found"], ["search"], "scripted")


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([TASK, ASKS], "has no result"),
        ([TASK, ASKS, TASK, RESULT], "has no result"),
        ([TASK, RESULT], "unknown tool call"),
        ([TASK, ASKS, RESULT, RESULT], "second result"),
        ([TASK, {"role": "assistant", "content": ""}, TASK], "neither content nor tool calls"),
    ],
)
def test_an_invalid_transcript_is_refused(messages, reason):
    with ScriptedModel(lambda request: "Fine") as model:
        assert post(model, *messages)[0].status == 400
    assert reason in model.refused[0].reason


@pytest.mark.parametrize(
    ("script", "cause"), [(lambda request: 1 / 0, "division by zero"), (lambda request: None, "None is not an answer")]
)
def test_a_broken_script_is_a_400_with_the_cause(script, cause):
    with ScriptedModel(script) as model:
        response, text = post(model)
    assert response.status == 400 and cause in text


def test_faults_and_limits():
    with ScriptedModel([Fault(429, retry_after=7)], window=100) as model:
        assert post(model)[0].headers["Retry-After"] == "7"
        assert "context_length_exceeded" in post(model, {"role": "user", "content": "x" * 400})[1]
        model.script = ["0123456789"]
        cut = choice(model, max_completion_tokens=2)
        assert (cut["message"]["content"], cut["finish_reason"]) == ("01234567", "length")


def test_a_stream_carries_usage_only_when_asked():
    with ScriptedModel([Reply("Hello", input_tokens=1234)]) as model:
        assert "usage" not in post(model, stream=True)[1]
        assert '"prompt_tokens": 1234' in post(model, stream=True, stream_options={"include_usage": True})[1]


@pytest.mark.parametrize("stream", [False, True])
def test_a_cut_drops_the_connection(stream):
    with ScriptedModel([Cut()]) as model, pytest.raises(aiohttp.ClientPayloadError):
        post(model, stream=stream)


@pytest.mark.slow
def test_a_gate_holds_a_thousand_requests_and_outlives_one_that_hangs_up():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    gate = Gate()

    async def scenario(model):
        quitter, *others = [asyncio.create_task(send(model.url)) for _ in range(1001)]
        await asyncio.to_thread(model.wait_for, lambda request: len(model.requests) == 1001)
        quitter.cancel()
        await asyncio.to_thread(model.wait_for, lambda request: request.aborted)
        assert not any(each.done() for each in others)
        gate.open()
        return [response.status for response, _ in await asyncio.gather(*others)]

    with ScriptedModel([gate.then("Go")]) as model:
        assert asyncio.run(scenario(model)) == [200] * 1000
    assert sum(request.aborted for request in model.requests) == 1


def test_closing_drops_hanging_requests():
    async def scenario():
        with ScriptedModel([Hang()]) as model:
            hanging = asyncio.create_task(send(model.url))
            request = await asyncio.to_thread(model.wait_for, lambda request: True)
            with pytest.raises(TimeoutError, match="None of 1"):
                model.wait_for(lambda request: False, timeout=0.01)
        with pytest.raises(aiohttp.ClientConnectionError):
            await hanging
        assert not request.aborted

    asyncio.run(scenario())
