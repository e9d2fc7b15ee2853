"""MCP servers as tools, over stdio and loopback."""

import asyncio
import re
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest

from squad.catalog import load_catalog
from squad.config.worker_settings import WorkerSettings
from squad.core.tool import Effect
from squad.testing import call
from squad_workers.extensions.registry import Extensions, read_configured
from squad_workers.processes import CommandRunner
from tests.harness import free_port, is_alive, until
from tests.workers.extensions.helpers import (
    SERVER,
    missing_notices,
    pids,
    results,
    start,
    worker,
    write_preset,
    write_servers,
)


def variable(server, name):
    return call(f"mcp__{server}__variable", name=name)


def test_a_server_that_crashes_hangs_or_never_starts_fails_only_those_calls(fleet):
    write_servers(
        fleet.folder,
        good=SERVER | {"env": {"TOKEN": "${TICKETS}", "PORT": 80}, "timeout": 4, "autoApprove": []},
        mute={"command": "sleep", "args": ["300"], "startTimeout": 0.5},
        absent={"command": "no-such-program"},
        off={"disabled": True},
    )
    worker(fleet, SQUAD_MCP_CONFIG="mcp.json", SQUAD_TOOL_ENV="TICKETS", TICKETS="mine", SQUAD_LEASE_SECONDS="30")
    calls = [variable("good", "OPENAI_API_KEY"), variable("good", "TICKETS"), call("mcp__good__refuse")]
    calls += [call("mcp__good__crash"), variable("good", "TOKEN"), call("mcp__good__hang"), variable("good", "PORT")]
    agent = start(fleet, "mcp__good, mcp__mute, mcp__absent__x, mcp__off", calls)

    key, unconfigured, refused, crashed, after_crash, hung, after_hang = results(fleet, agent)

    assert (key, unconfigured, after_crash, after_hang) == ("unset", "unset", "mine", "80")
    assert re.fullmatch("Error: .*No such ticket.", refused)
    assert ("exited with status 9" in crashed, "did not answer within 4 s" in hung) == (True, True), (crashed, hung)
    assert not is_alive(*pids(fleet, "hang"))
    [notice] = missing_notices(agent)
    assert re.search("mcp__mute, mcp__absent__x, mcp__off.*within 0.5 s.*status 127", notice), notice


@pytest.mark.parametrize("ending", ["cancel", signal.SIGTERM, signal.SIGKILL])
def test_a_hanging_server_ends_with_its_call_or_its_worker(fleet, ending):
    write_servers(fleet.folder, s=SERVER)
    only = worker(fleet, SQUAD_MCP_CONFIG="mcp.json", SQUAD_DRAIN_SECONDS="0")
    agent = start(fleet, "mcp__s__hang", call("mcp__s__hang"))
    [server] = pids(fleet, "hang")
    assert [name for name in fleet.model.requests[0].tools if name.startswith("mcp")] == ["mcp__s__hang"]

    if ending == "cancel":
        agent.cancel()
        assert (agent.wait(30).status, is_alive(server)) == ("cancelled", False)
    else:
        only.signal(ending)
        assert only.wait() == (0 if ending == signal.SIGTERM else -ending)
        until(lambda: not is_alive(server))


@contextmanager
def serving(port, folder):
    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([sys.executable, *SERVER["args"], str(port)], cwd=folder, env={"WHERE": "web"}) as process:
        try:
            until(is_listening)
            yield
        finally:
            process.kill()


def test_an_http_server_is_reached_again_after_it_failed(fleet):
    port = free_port()
    write_servers(fleet.folder, web={"url": f"http://127.0.0.1:{port}/mcp?token=hush", "timeout": 4})
    worker(fleet, SQUAD_MCP_CONFIG="mcp.json")
    where = variable("web", "WHERE")

    with serving(port, fleet.folder):
        outcomes = results(fleet, start(fleet, "mcp__web", [call("mcp__web__hang"), where, call("mcp__web__crash")]))
    outcomes += results(fleet, start(fleet, "mcp__web", where))
    with serving(port, fleet.folder):
        outcomes += results(fleet, start(fleet, "mcp__web", where))

    assert [outcome[:6] for outcome in outcomes] == ["Error:", "web", "Error:", "Error:", "web"]
    assert "hush" not in fleet.logs() + str(outcomes)


@pytest.mark.slow
def test_names_are_valid_and_only_the_config_makes_a_tool_safe(tmp_path):
    trusted = SERVER | {"trustHints": True, "safeToRepeat": ["a.b"], "disabledTools": ["crash"]}
    write_servers(tmp_path, **{"example.com/one": SERVER, "two": trusted})
    runner = CommandRunner()
    runner.start()
    extensions = Extensions(read_configured(WorkerSettings(mcp_config=tmp_path / "mcp.json")), runner)
    try:
        tools = asyncio.run(extensions.select(["mcp__example.com/one", "mcp__two"])).tools
    finally:
        runner.close()

    assert len({tool.name for tool in tools if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", tool.name)}) == 8 + 7
    safe = {re.sub("_[0-9a-f]{8}$", "_HASH", t.name): t.effect for t in tools if t.effect is not Effect.ONCE}
    assert safe == {
        "mcp__two__variable": Effect.READ,
        "mcp__two__refuse": Effect.IDEMPOTENT,
        "mcp__two__a_b_HASH": Effect.IDEMPOTENT,
    }


@pytest.mark.parametrize(
    ("tools", "kept"),
    [
        ("mcp__a, mcp__b\ndisallowedTools: mcp__a__delete", ("mcp__b",)),
        ("{mcp__a: true, mcp__a__delete: false}", ()),
        ("mcp__a, mcp__b__get\ndisallowedTools: mcp__*__delete", ("mcp__b__get",)),
        ('mcp__a, f\ndisallowedTools: "*delete*"', ("f",)),
        ("mcp__a_b\ndisallowedTools: mcp__a.b__delete", ()),
        ("mcp__a__x.y\ndisallowedTools: mcp__a__x_y", ()),
        ("mcp__a\ndisallowedTools: mcp__ab__*, mcp__b*, write_*", ("mcp__a",)),
    ],
)
def test_a_denial_is_never_lost_in_a_whole_server(tmp_path, tools, kept):
    write_preset(tmp_path, tools)
    assert load_catalog(tmp_path, project_files=True).preset("own").worker_tools == kept


# Tasks are in the protocol of 2025-11-25 only, and the SDK's server would agree on a later one.
TASK_SERVER = """
import json, sys
kinds = ("forbidden", "optional", "required")
tools = [{"name": kind, "inputSchema": {"type": "object"}, "execution": {"taskSupport": kind}} for kind in kinds]
info = {"name": "tasks", "version": "1"}
hello = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
answers = {"initialize": {"result": hello}, "tools/list": {"result": {"tools": tools}}}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        answer = answers.get(request["method"], {"error": {"code": -32601, "message": "Method not found"}})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def test_a_tool_that_must_run_as_a_task_is_not_offered(tmp_path):
    write_servers(tmp_path, tasks={"command": sys.executable, "args": ["-c", TASK_SERVER]})
    runner = CommandRunner()
    runner.start()
    extensions = Extensions(read_configured(WorkerSettings(mcp_config=tmp_path / "mcp.json")), runner)
    try:
        tools = asyncio.run(extensions.select(["mcp__tasks"])).tools
    finally:
        runner.close()

    assert [tool.name for tool in tools] == ["mcp__tasks__forbidden", "mcp__tasks__optional"]
