"""Workers that send no traces, or only some."""

import re
import subprocess
import sys

import pytest

from squad.client import caller_span
from squad.testing import call
from tests.harness.scripts import by_task, fail_then
from tests.harness.waiting import until

pytestmark = pytest.mark.slow


def test_without_the_variables_neither_a_client_nor_a_worker_imports_the_sdk(hub):
    program = """
import sys, squad_workers.celery, squad
from squad_workers.runtime.runtime import Runtime
from squad_workers.runtime.redis_address import store_address
Runtime(store_address(), "unused", lambda: ("unused",), 1, None)
print(squad.Squad(model=sys.argv[1]).start("Go").wait(30).status)
print([name for name in sys.modules if name.startswith(("opentelemetry.sdk", "google.protobuf"))])
import opentelemetry.sdk.metrics
"""
    hub.model.script = ["Done."]
    command = [sys.executable, "-c", program, hub.model.name]
    done = subprocess.run(command, env=hub.environment, cwd=hub.workspace, capture_output=True, text=True)

    assert (done.stdout, done.returncode) == ("completed\n[]\n", 0), done.stderr


def test_without_the_variables_no_command_to_redis_is_about_traces(hub):
    hub.model.script = by_task(lead=[call("start_subagent", task="child"), *["Done."] * 3], child=["Done."])
    with hub.redis.client.monitor() as monitor:
        agent = hub.squad().start("lead", preset="lead")
        agent.wait(30)
        agent.message("Again")
        assert agent.wait(30).status == "completed"
        hub.redis.client.echo("end")
        commands = list(iter(lambda: monitor.next_command()["command"], "ECHO end"))

    own = [command for command in commands if agent.id in command]
    assert any(command.startswith("HSET squad:session:") for command in own)
    assert [
        command for command in own if re.search(r"squad:spans|_span|\b(span|began|tracer|traceparent)\b", command)
    ] == []


def test_a_protocol_that_it_lacks_turns_traces_off_with_a_warning(fleet, receiver):
    remedies = {
        "http/json": "'http/json' is not supported. Use http/protobuf or grpc.",
        "grpc": "pip install opentelemetry-exporter-otlp-proto-grpc",
    }
    workers = [fleet.worker(**receiver.environment, OTEL_EXPORTER_OTLP_PROTOCOL=name, wait=False) for name in remedies]
    fleet.model.script = ["Done."]

    assert fleet.squad().start("Go").wait(30).status == "completed"
    for worker, remedy in zip(workers, remedies.values(), strict=True):
        until(lambda: remedy in worker.log.read_text())  # noqa: B023
    assert (fleet.redis.client.keys("squad:spans:*"), receiver.requests) == ([], [])


def test_a_ratio_keeps_or_drops_a_whole_trace(fleet, receiver):
    fleet.worker(**receiver.environment, OTEL_TRACES_SAMPLER="traceidratio", OTEL_TRACES_SAMPLER_ARG="0.5")
    fleet.model.script, agents = fail_then("Done."), []
    for trace in ("f" * 32, "1" * 32):
        with caller_span.under(f"00-{trace}-{'b' * 16}-01"):
            agents.append(fleet.squad().start("Go"))
        agents[-1].wait(30)

    assert receiver.wait_for(agents[1].id) and receiver.wait_for(agents[1].id, "chat")
    assert {span.trace for span in receiver.spans} == {"1" * 32}
