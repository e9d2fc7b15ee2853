"""What a real OTLP receiver gets from real workers."""

import asyncio
import json

import httpx
import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes

from squad import AsyncSquad
from squad.client import caller_span
from squad.testing import Fault, Reply, call
from tests.harness.browser import Site
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import until

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"

pytestmark = pytest.mark.slow


def assert_conventional(spans):
    names = {value for name, value in vars(gen_ai_attributes).items() if name.startswith("GEN_AI_")}
    replaced = {"gen_ai.system", "gen_ai.prompt", "gen_ai.completion", "gen_ai.usage.prompt_tokens"}
    operations = {each.value for each in gen_ai_attributes.GenAiOperationNameValues}
    for span in spans:
        used = {name for name in span.attributes if not name.startswith("squad.")}
        assert used <= names - replaced | {"error.type", "process.exit.code", "input.value", "output.value"}
        assert span.name == "check" or span.name.split()[0] == span.attributes["gen_ai.operation.name"] in operations


def test_a_tree_is_one_trace_under_the_callers_span_and_holds_no_content(traced):
    receiver = traced.receiver
    read = Reply("private thought", [call("read_file", path="notes")], input_tokens=70, output_tokens=5)
    traced.model.script = by_task(
        lead=[call("start_subagent", task="child private", preset="anvil"), "private answer"],
        child=[read, call("read_file", path="private-missing"), "private report"],
    )
    with TracerProvider().get_tracer("test").start_as_current_span("request") as request:
        agent = traced.squad().start("lead private", preset="lead", check="echo private")
    assert agent.wait(30).status == "completed"

    (lead,), (check,) = receiver.wait_for(agent.id), receiver.wait_for(agent.id, "check")
    assert (lead.trace, lead.parent) == (f"{request.context.trace_id:032x}", f"{request.context.span_id:016x}")
    assert (lead.name, lead.error) == ("invoke_agent lead", None)
    assert lead.resource.items() >= {"service.name": "agents", "team": "payments"}.items()
    assert (check.parent, check.attributes["squad.check.passed"]) == (lead.id, True)
    (child,) = [span for span in receiver.trace(lead.trace) if span.name == "invoke_agent anvil"]
    chats = receiver.wait_for(child.attributes["gen_ai.agent.id"], "chat", 3)
    tools = receiver.of(child.attributes["gen_ai.agent.id"], "execute_tool read_file")
    assert (child.parent, {span.parent for span in chats + tools}) == (lead.id, {child.id})
    assert lead.start <= child.start <= chats[0].start < chats[-1].end <= child.end <= lead.end
    provider, _, model = traced.model.name.partition("/")
    assert (
        chats[0].attributes.items()
        >= {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": provider,
            "gen_ai.request.model": model,
            "gen_ai.usage.input_tokens": 70,
            "gen_ai.usage.output_tokens": 5,
            "gen_ai.response.finish_reasons": ["tool_call"],
        }.items()
    )
    assert [span.error for span in tools] == [None, "tool_error"]
    assert receiver.missing_parents(lead.trace) == {lead.parent}
    assert not any(b"private" in body for _, body in receiver.requests)
    assert_conventional(receiver.trace(lead.trace))
    until(lambda: not traced.redis.client.exists("squad:spans:default"))


def test_attempts_and_follow_ups_join_the_trace_which_has_one_top(traced):
    receiver = traced.receiver
    fix = call("write_file", path="fixed", content="")
    traced.model.script = fail_then("Wrong.", fix, "Done.")
    agent = traced.squad().start("Fix", preset="anvil", attempts=2, at_once=1, check="test -f fixed", check_tries=1)
    loser, winner = agent.wait(30).attempts
    with caller_span.under(TRACEPARENT):
        agent.message("Again")
    assert agent.wait(30).status == "completed"

    first, second = receiver.wait_for(agent.id, count=2)
    (lost,), (won, again) = receiver.wait_for(loser.id), receiver.wait_for(winner.id, count=2)
    (check,) = receiver.wait_for(loser.id, "check")
    assert [span.parent for span in (first, second, lost, won, again)] == [None, *[first.id] * 3, second.id]
    assert {span.trace for span in (second, lost, won, again, check)} == {first.trace}
    assert (lost.error, check.error, check.attributes["process.exit.code"]) == ("check", "check", 1)
    assert (second.links, again.attributes["squad.turn"]) == ([SPAN], 2)


def test_each_failed_model_call_is_a_span_and_a_caller_that_does_not_sample_gets_none(traced):
    receiver, squad = traced.receiver, traced.squad()
    traced.model.script = fail_then("Fine.", Fault(500, "private", retry_after=0), Fault(401, "private"))
    with caller_span.under(f"00-{TRACE}-{SPAN}-00"):
        assert squad.start("Go").wait(30).status == "completed"
    agent = squad.start("Go")

    assert [span.attributes["error.type"] for span in receiver.wait_for(agent.id, "chat", 2)] == ["500", "401"]
    assert receiver.wait_for(agent.id)[0].error == "error"
    assert receiver.trace(TRACE) == []
    assert not any(b"private" in body for _, body in receiver.requests)


def test_the_receiver_gets_the_headers_and_commands_do_not_even_if_they_are_named(traced):
    traced.model.script = [call("run_command", command="env"), "Done."]
    agent = traced.squad().start("Go", preset="anvil")
    traced.receiver.wait_for(agent.id)

    (printed,) = traced.model.requests[-1].results
    assert "PATH=" in printed and "OTEL_" not in printed
    assert {headers["x-key"] for headers, _ in traced.receiver.requests} == {"hunter2"}


def test_a_turn_that_asks_is_one_span_and_a_fork_links_to_it(traced):
    receiver, squad = traced.receiver, traced.squad()
    traced.model.script = [call("ask_user", question="private?"), "Done."]
    agent = squad.start("Go", asks=True)
    until(squad.asks)[0].answer("private")
    assert agent.wait(30).status == "completed"
    traced.model.script = fail_then("Forked.")
    fork = agent.fork("Otherwise")

    (turn,), (forked,) = receiver.wait_for(agent.id), receiver.wait_for(fork.id)
    assert (turn.events, turn.error) == (["squad.asked", "squad.answered"], None)
    assert [span.parent for span in receiver.wait_for(agent.id, "chat", 2)] == [turn.id] * 2
    assert (forked.parent, forked.links, forked.attributes["squad.forked_from"]) == (None, [turn.id], agent.id)
    assert receiver.wait_for(fork.id, "chat")[0].parent == forked.id
    assert not any(b"private" in body for _, body in receiver.requests)


def test_map_forks_and_the_async_client_go_under_the_span_of_each_call(traced):
    traced.model.script, tracer = fail_then("Done."), TracerProvider().get_tracer("test")

    async def start_two_at_once():
        async def start(squad):
            with tracer.start_as_current_span("task") as span:
                return (await squad.start("Go")).id, span

        async with AsyncSquad(traced.redis.url, cwd=traced.workspace, model=traced.model.name) as squad:
            return await asyncio.gather(start(squad), start(squad))

    callers, squad = dict(asyncio.run(start_two_at_once())), traced.squad()
    with tracer.start_as_current_span("batch") as batch:
        callers |= {report.id: batch for report in squad.map(["One", "Two", "Three"])}
    with tracer.start_as_current_span("fork") as fork:
        callers[squad.subagent([*callers][-1]).fork("Again").id] = fork

    assert len(callers) == 6
    for session, caller in callers.items():
        (span,) = traced.receiver.wait_for(session)
        assert (int(span.trace, 16), int(span.parent, 16)) == (caller.context.trace_id, caller.context.span_id)


def test_a_request_to_the_server_goes_under_its_header_and_never_under_the_servers_own_span(traced):
    traced.model.script, trace = ["Done."], "c" * 32
    token, named = "t" * 32, {"traceparent": f"00-{trace}-{SPAN}-01"}
    settings = {"TRACEPARENT": TRACEPARENT, "SQUAD_MODEL": traced.model.name, "SQUAD_API_TOKEN": token}
    with (
        Site(traced.environment | settings, traced.workspace, traced.folder / "serve.log") as site,
        httpx.Client(
            base_url=site.url, headers={"Authorization": f"Bearer {token}"}, trust_env=False, timeout=30
        ) as http,
    ):
        started = [
            http.post("/v1/sessions", json={"task": "Go"}, headers=headers).raise_for_status().json()["id"]
            for headers in (named, {"traceparent": "nonsense"}, {})
        ]
        http.post("/v1/batches", json={"tasks": ["One", "Two"]}, headers=named).raise_for_status()
        start = {"name": "start_subagent", "arguments": {"task": "Go"}}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": start}
        http.post("/mcp", json=message, headers=named).raise_for_status()

    assert [traced.receiver.wait_for(session)[0].parent for session in started] == [SPAN, None, None]
    until(lambda: len({span.id for span in traced.receiver.trace(trace) if span.parent == SPAN}) == 4)


def test_a_conversation_that_is_deleted_as_it_ends_still_has_its_span(traced):
    traced.model.script, squad = ["Done."], traced.squad()
    agent = squad.start("Go")
    agent.wait(30)
    squad.delete()

    assert traced.receiver.wait_for(agent.id)[0].attributes["squad.finish_reason"] == "completed"


def test_a_turns_input_is_its_own_message_even_after_a_forks_note(fleet, receiver):
    fleet.worker(**receiver.environment, OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="true")
    fleet.model.script = fail_then("Done.")
    agent = fleet.squad().start("First \ud800")
    agent.wait(30)
    agent.message("😀" * 2000)
    agent.wait(30)
    told, untold = agent.fork("Otherwise"), agent.fork(step=0)

    spans = [*receiver.wait_for(agent.id, count=2), *receiver.wait_for(told.id), *receiver.wait_for(untold.id)]
    inputs = [span.attributes.get("input.value") for span in spans]
    assert inputs == ["First ?", "😀" * 999 + "…", "Otherwise", None]


def test_local_mode_traces_a_command_under_traceparent_with_content_if_asked(fleet, receiver):
    fleet.model.script = [call("list_handoffs"), "Bonjour é"]
    del fleet.environment["SQUAD_REDIS_URL"]
    asked = {"OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true", "TRACEPARENT": TRACEPARENT}
    try:
        done = fleet.command("run", "Greet me", "--model", fleet.model.name, **receiver.environment, **asked)
    finally:
        fleet.command("down")

    assert done.returncode == 0, done.stderr
    spans = sorted(receiver.trace(TRACE), key=lambda span: span.start)
    assert_conventional(spans)
    assert [span.name.split()[0] for span in spans] == ["invoke_agent", "chat", "execute_tool", "chat"]
    assert receiver.missing_parents(TRACE) == {SPAN}
    tool, chat = spans[2].attributes, spans[3].attributes
    task, asks, result = json.loads(chat["gen_ai.input.messages"])
    assert task == {"role": "user", "parts": [{"type": "text", "content": "Greet me"}]}
    assert asks["parts"][0]["id"] == result["parts"][0]["id"] == tool["gen_ai.tool.call.id"]
    assert result["parts"][0]["response"] == tool["gen_ai.tool.call.result"]
    assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Bonjour é"}]
    assert json.loads(spans[0].attributes["gen_ai.input.messages"]) == [task]
    assert (spans[0].attributes["input.value"], spans[0].attributes["output.value"]) == ("Greet me", "Bonjour é")
    assert spans[0].attributes["gen_ai.output.messages"] == chat["gen_ai.output.messages"]
