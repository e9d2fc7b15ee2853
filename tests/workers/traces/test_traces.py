"""What a real OTLP receiver gets from real workers."""

import json
import signal
import subprocess
import sys

import pytest
from opentelemetry.sdk.trace import TracerProvider

from squad.client import caller_span
from squad.testing import Fault, Hang, Reply, call
from tests.harness import Fleet
from tests.harness.receiver import Receiver
from tests.harness.repos import make_repo
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import until

TRACE, SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{SPAN}-01"
HEADERS = "OTEL_EXPORTER_OTLP_HEADERS"

pytestmark = pytest.mark.slow


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """A fleet whose worker exports to its `receiver`."""
    with Receiver() as receiver, Fleet(tmp_path_factory.mktemp("traced")) as fleet:
        fleet.receiver = receiver
        make_repo(fleet.workspace, {"notes": "private file\n"})
        secret = {HEADERS: "x-key=hunter2", "SQUAD_COMMAND_ENV": HEADERS}
        fleet.worker(**receiver.environment, **secret, OTEL_SERVICE_NAME="agents")
        yield fleet
        print(fleet.logs())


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
    assert (lead.name, lead.error, lead.resource["service.name"]) == ("invoke_agent lead", None, "agents")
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
    until(lambda: not traced.redis.client.exists("squad:spans:default"))


def test_attempts_and_follow_ups_join_the_trace_which_has_one_top(traced):
    receiver = traced.receiver
    fix = call("write_file", path="fixed", content="")
    traced.model.script = fail_then("Wrong.", fix, Reply("Done.", output_tokens=9))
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
    assert again.attributes["gen_ai.usage.output_tokens"] == 9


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


def test_no_parent_is_missing_after_a_kill_even_if_the_tree_ends_while_no_worker_lives(fleet, receiver):
    first = fleet.worker(**receiver.environment)
    fleet.model.script = by_task(
        lead=[call("start_subagent", task="child"), Hang()], child=[call("list_handoffs"), Hang()]
    )
    agent = fleet.squad().start("lead", preset="lead")
    until(lambda: sum(span.name.startswith("execute_tool") for span in receiver.spans) == 2)
    until(lambda: len(fleet.model.requests) == 4)
    first.kill()
    fleet.model.script = by_task(lead=[Hang()], child=["Done."])
    second = fleet.worker(**receiver.environment)
    until(lambda: any(span.name == "invoke_agent phantom" for span in receiver.spans))
    until(lambda: fleet.holder(agent.id) is second)
    second.kill()
    agent.cancel()
    fleet.worker(**receiver.environment)

    (lead,) = receiver.wait_for(agent.id)
    assert (lead.attributes["squad.finish_reason"], lead.events) == ("cancelled", ["squad.recovered"] * 2)
    assert {span.trace for span in receiver.spans} == {lead.trace}
    assert receiver.missing_parents(lead.trace) == set()
    assert len({span.resource["service.instance.id"] for span in receiver.spans}) == 3


def test_a_receiver_that_hangs_holds_up_neither_work_nor_a_stop_and_gets_the_turns_later(fleet, receiver):
    receiver.is_up.clear()
    worker = fleet.worker(**receiver.environment, OTEL_EXPORTER_OTLP_TIMEOUT="3600")
    fleet.model.script, squad = ["Done."], fleet.squad()
    first = squad.start("Go")
    until(lambda: any(b"invoke_agent" in body for _, body in receiver.requests))

    second = squad.start("Go")
    assert second.wait(30).status == "completed"
    worker.signal(signal.SIGTERM)
    assert worker.wait() == 0

    receiver.is_up.set()
    fleet.worker(**receiver.environment)
    assert [receiver.wait_for(agent.id)[0].error for agent in (first, second)] == [None, None]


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
    assert [span.name.split()[0] for span in spans] == ["invoke_agent", "chat", "execute_tool", "chat"]
    assert receiver.missing_parents(TRACE) == {SPAN}
    tool, chat = spans[2].attributes, spans[3].attributes
    task, asks, result = json.loads(chat["gen_ai.input.messages"])
    assert task == {"role": "user", "parts": [{"type": "text", "content": "Greet me"}]}
    assert asks["parts"][0]["id"] == result["parts"][0]["id"] == tool["gen_ai.tool.call.id"]
    assert result["parts"][0]["response"] == tool["gen_ai.tool.call.result"]
    assert json.loads(chat["gen_ai.output.messages"])[0]["parts"] == [{"type": "text", "content": "Bonjour é"}]


def test_a_wrong_variable_turns_traces_off_with_a_warning_and_nothing_is_stored(fleet, receiver):
    worker = fleet.worker(**receiver.environment, OTEL_EXPORTER_OTLP_PROTOCOL="pigeon")
    fleet.model.script = ["Done."]

    assert fleet.squad().start("Go").wait(30).status == "completed"
    assert "'pigeon' is not supported. Use http/protobuf or grpc." in worker.log.read_text()
    assert fleet.redis.client.keys("squad:spans:*") == []


def test_without_the_variables_neither_a_client_nor_a_worker_imports_the_sdk(hub):
    program = """
import sys, squad, squad_workers.celery
from squad_workers.runtime.runtime import Runtime
from squad_workers.runtime.redis_address import store_address
Runtime(store_address(), ["unused"], 1)
print(squad.Squad(model=sys.argv[1]).start("Go").wait(30).status)
print([name for name in sys.modules if name.startswith(("opentelemetry.sdk", "google.protobuf"))])
import opentelemetry.sdk.metrics
"""
    hub.model.script = ["Done."]
    command = [sys.executable, "-c", program, hub.model.name]
    done = subprocess.run(command, env=hub.environment, cwd=hub.workspace, capture_output=True, text=True)

    assert (done.stdout, done.returncode) == ("completed\n[]\n", 0), done.stderr
