"""`squad mcp` in a process of its own, as a host runs it."""

import asyncio
import itertools
import json
import os
import re
import secrets
import signal
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import anyio
import jsonschema
import pytest
from mcp import Client, StdioServerParameters
from mcp.server.stdio import stdio_server
from mcp.types.version import KNOWN_PROTOCOL_VERSIONS

from squad import Squad
from squad.config.routes import is_provider_variable
from squad.servers.mcp.opening import ENVELOPE_VERSION, HANDSHAKE_VERSIONS
from squad.testing import Fault, Gate, Hang
from tests.harness import free_port
from tests.harness.forks import Fork, squad_command


@contextmanager
def forked(arguments, *, env, cwd):
    (stdin, feed), (output, stdout), (errors, stderr) = os.pipe(), os.pipe(), os.pipe()
    fork = Fork(squad_command, *arguments, environment=env, cwd=cwd, streams=(stdin, stdout, stderr))
    for theirs in (stdin, stdout, stderr):
        os.close(theirs)
    with open(feed, "w") as fork.stdin, open(output) as fork.stdout, open(errors) as fork.stderr:
        try:
            yield fork
        finally:
            fork.kill()


@asynccontextmanager
async def host(hub, conversation=None, **options):
    """The SDK's client. It would start a new Python, so it gets a fork's pipes, on which both ends speak alike."""

    @asynccontextmanager
    async def pipes(server):
        async with stdio_server(anyio.wrap_file(server.stdout), anyio.wrap_file(server.stdin)) as streams:
            try:
                yield streams
            finally:
                server.kill()

    with forked(
        ["mcp", "--conversation", conversation or secrets.token_hex(8)], env=hub.environment, cwd=hub.workspace
    ) as server:
        async with Client(pipes(server), **options) as client:
            yield client


async def result_of(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert not result.is_error, result.content
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def error_of(client, name, **arguments):
    result = await client.call_tool(name, arguments)
    assert result.is_error
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_host_gets_the_clients_tools_and_a_subagents_result(hub, squad, model, mode):
    model.script = lambda request: "Mapped é." if request.task == "Map" else Fault(402, "Out of credit")

    command = ["-m", "squad", "mcp", "--conversation", squad.conversation, "--cwd", str(hub.workspace)]
    real = StdioServerParameters(command=sys.executable, args=command, env=hub.environment)

    async def scenario():
        async with Client(real) if mode == "auto" else host(hub, squad.conversation, mode=mode) as client:
            assert squad.conversation in client.instructions
            tools = (await client.list_tools()).tools
            served = [(t.name, t.description, list(t.input_schema["properties"])) for t in tools]
            own = [schema["function"] for schema in squad.tools().schemas]
            assert served == [(f["name"], f["description"], list(f["parameters"]["properties"])) for f in own]
            assert "wait_subagents" in tools[0].description
            assert "sent to you" not in tools[0].description
            readers = {tool.name for tool in tools if tool.annotations.read_only_hint}
            assert readers == {tool.name for tool in tools if tool.name.startswith(("get_", "list_", "read_"))}

            for tool in tools:  # In strict mode, a model must give every argument.
                schema = tool.input_schema
                given = dict.fromkeys(schema["properties"]) | dict.fromkeys(schema.get("required", ()), "Map")
                jsonschema.validate(given, schema)
                assert not re.search(r'"type": \[|"const"|null\]', json.dumps(schema))  # These do not reach Gemini.
            nulls = dict.fromkeys(tools[0].input_schema["properties"])
            started = await result_of(client, "start_subagent", **nulls | {"task": "Map"})
            assert "wait_subagents" in started["note"]
            (steer,) = (await result_of(client, "wait_subagents"))["steers"]
            assert (steer["sessionId"], steer["status"]) == (started["sessionId"], "completed")
            assert "Mapped é." in steer["text"]

            failing = (await result_of(client, "start_subagent", task="Fail"))["sessionId"]
            assert [steer["sessionId"] for steer in (await result_of(client, "wait_subagents"))["steers"]] == [failing]
            assert "Out of credit" in (await result_of(client, "get_subagent", sessionId=failing))["error"]

            assert "It takes: task" in await error_of(client, "start_subagent", job="Map")
            assert "phantom" in await error_of(client, "start_subagent", task="Map", preset="nobody")
            assert "timeoutSeconds" in await error_of(client, "wait_subagents", timeoutSeconds="soon")
            assert "start_subagent" in await error_of(client, "no_such_tool")

    asyncio.run(scenario())


class Wire:
    """A host by hand, for orders of events that the SDK's client cannot be made to produce."""

    def __init__(self, process, name):
        self.process = process
        if name is None:
            return
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": name, "version": "1"}}
        self.send("initialize", hello, id=0)
        self.conversation = self.answer(0)["instructions"].split()[-1].rstrip(".")
        self.send("notifications/initialized", {})

    def send(self, method, params, **id):
        print(json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}), file=self.process.stdin)
        self.process.stdin.flush()

    def answer(self, id):
        # Every line must parse: anything else on stdout breaks a host.
        return next(message for message in map(json.loads, self.process.stdout) if message.get("id") == id)["result"]

    def call(self, id, tool, **arguments):
        self.send("tools/call", {"name": tool, "arguments": arguments}, id=id)
        return self.answer(id)

    def begin_wait(self, id, **params):
        self.send("tools/call", {"name": "wait_subagents", "arguments": {}, **params}, id=id)

    def steers(self, id):
        self.begin_wait(id)
        return [steer["id"] for steer in self.answer(id)["structuredContent"]["steers"]]


def new_python(arguments, **where):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "squad", *arguments], text=True, **pipes, **where)


@contextmanager
def wire(hub, conversation=None, *flags, name="test", cwd=None, environment=None, start=forked):
    arguments = ["mcp", *flags, *(["--conversation", conversation] if conversation else [])]
    with start(arguments, env=environment or hub.environment, cwd=cwd or hub.workspace) as process:
        try:
            yield Wire(process, name)
        finally:
            process.kill()


@pytest.mark.parametrize("version", ["2025-06-18", ENVELOPE_VERSION])
def test_the_tools_are_listed_before_the_sdk_is_imported_and_as_it_would_list_them(hub, squad, tmp_path, version):
    info = {"name": "test", "version": "1"}
    if version == ENVELOPE_VERSION:
        meta = {"protocolVersion": version, "clientCapabilities": {}, "clientInfo": info}
        params = {"_meta": {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}}
        requests = [("server/discover", params), ("tools/list", params)]
    else:
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": info}
        requests = [("initialize", hello), ("tools/list", {})]

    def answers(server):
        for id, (method, params) in enumerate(requests):
            server.send(method, params, id=id)
            yield server.answer(id)

    (tmp_path / "mcp.py").write_text("raise ImportError")  # `python -m` finds it before the SDK.
    with wire(hub, squad.conversation, name=None, cwd=tmp_path, start=new_python) as without_sdk:
        early = list(answers(without_sdk))
        assert without_sdk.process.wait(30) == 1
    (tmp_path / "mcp.py").unlink()
    with wire(hub, squad.conversation, name=None, cwd=tmp_path) as sdk:
        sdk.send("notifications/unusual", {})
        assert list(answers(sdk)) == early
    assert {*HANDSHAKE_VERSIONS, ENVELOPE_VERSION} <= set(KNOWN_PROTOCOL_VERSIONS)


def test_a_wait_ends_at_the_cap_whatever_is_asked(hub, squad):
    squad.start("Go", queue="unserved")

    with wire(hub, squad.conversation, "--max-wait", "0.5") as server:
        for id, asked in enumerate(({"timeoutSeconds": 86400}, {"timeoutSeconds": "600"}, {"timeoutSeconds": None})):
            server.begin_wait(id, arguments=asked)
        answers = [json.loads(server.process.stdout.readline()) for _ in range(3)]

    assert [each["result"]["structuredContent"] for each in answers] == [{"steers": [], "running": 1}] * 3


def test_the_flag_sets_the_priority_and_the_hosts_model_cannot(hub, squad, model):
    model.script = ["Done."]

    with wire(hub, squad.conversation, "--priority", "low") as server:
        session = server.call(1, "start_subagent", task="Go")["structuredContent"]["sessionId"]
        assert server.call(2, "start_subagent", task="Go", priority="high")["isError"]

    assert hub.redis.client.hget(f"squad:session:{session}", "priority") == b"low"


@pytest.mark.parametrize("missing", ["key", "redis"])
def test_it_starts_without_a_key_or_redis_and_says_what_is_missing(hub, tmp_path, missing):
    if missing == "redis":
        environment = hub.environment | {"SQUAD_REDIS_URL": f"redis://127.0.0.1:{free_port()}"}
    else:
        kept = [name for name in hub.environment if not (name.startswith("SQUAD_") or is_provider_variable(name))]
        environment = {name: hub.environment[name] for name in kept} | {"SQUAD_HOME": str(tmp_path / "home")}

    with wire(hub, environment=environment) as server:
        refused = server.call(1, "start_subagent", task="Go")
        assert refused["isError"]
        assert ("ANTHROPIC_API_KEY" if missing == "key" else "Cannot reach Redis") in refused["content"][0]["text"]
        assert server.call(2, "list_agent_presets")["structuredContent"]["agents"]


@pytest.mark.parametrize("seconds", ["nan", "0"])
def test_a_longest_wait_that_is_no_use_is_refused(hub, seconds):
    refused = hub.command("mcp", "--max-wait", seconds)
    assert (refused.returncode, "--max-wait" in refused.stderr) == (2, True)


def test_no_steer_is_lost_to_a_cancelled_wait_or_a_dead_server(hub, squad, model):
    gate = Gate()
    model.script = [gate.then("Done.")]
    agent = squad.start("Go")

    with wire(hub, squad.conversation) as first:
        assert squad.conversation in first.process.stderr.readline()
        first.begin_wait(1, _meta={"progressToken": "waiting"})
        assert json.loads(first.process.stdout.readline())["method"] == "notifications/progress"
        first.send("notifications/cancelled", {"requestId": 1})
        gate.open()
        (steer,) = first.steers(2)
        assert steer.startswith(agent.id)

        first.send("notifications/cancelled", {"requestId": 2})  # It crossed the answer.
        assert first.steers(3) == [steer]

    with wire(hub, squad.conversation) as restarted:
        assert restarted.steers(1) == [steer]
        assert restarted.steers(2) == []
    assert list(squad.steers()) == []


def test_closing_stdin_during_a_wait_ends_the_server_and_not_the_work(hub, squad, model):
    model.script = [Hang()]
    agent = squad.start("Go")

    with wire(hub, squad.conversation) as server:
        server.begin_wait(1)
        server.send("ping", {}, id=2)
        server.answer(2)
        server.process.stdin.close()

        assert server.process.wait(30) == 0
        assert "Traceback" not in server.process.stderr.read()
    assert not agent.get().settled


def test_a_restarted_host_finds_its_subagents_and_gets_each_result_once(hub, model, tmp_path):
    model.script = ["Done.", "Again."]

    with wire(hub, cwd=tmp_path) as first, wire(hub, cwd=tmp_path) as beside:
        session = first.call(1, "start_subagent", task="Go")["structuredContent"]["sessionId"]
        assert (beside.conversation != first.conversation, beside.steers(1)) == (True, [])
        assert first.steers(2) == [f"{session}-1"]
        first.call(3, "message_subagent", sessionId=session, prompt="More")
        first.process.signal(signal.SIGTERM)
        assert first.process.wait(30) == -signal.SIGTERM

    with wire(hub, cwd=tmp_path, name="another") as another, wire(hub, cwd=tmp_path) as restarted:
        assert another.conversation not in (first.conversation, beside.conversation)
        assert restarted.steers(1) == [f"{session}-2"]
        restarted.process.stdin.close()
        assert restarted.process.wait(30) == 0
    with Squad(hub.environment["SQUAD_REDIS_URL"], conversation=restarted.conversation) as squad:
        assert list(squad.steers()) == []


def test_a_result_whose_wait_was_cancelled_just_before_the_host_left_comes_again(hub, squad, model):
    model.script = ["Done."]
    squad.start("Go")

    with wire(hub, squad.conversation) as server:
        steers = server.steers(1)
        server.send("notifications/cancelled", {"requestId": 1})
        server.process.stdin.close()
        assert server.process.wait(30) == 0
    assert [steer.id for steer in squad.steers()] == steers


def test_opencode_which_cancels_every_answered_call_gets_a_result_once(hub, squad, model):
    model.script = ["Done."]
    agent = squad.start("Go")

    with wire(hub, squad.conversation, name="opencode") as opencode:
        assert opencode.steers(1) == [f"{agent.id}-1"]
        opencode.send("notifications/cancelled", {"requestId": 1, "reason": "AbortError: The operation was aborted."})
        opencode.call(2, "list_handoffs")
        assert opencode.steers(3) == []


def test_a_host_that_timed_out_on_a_wait_gets_shorter_ones(hub, squad, model):
    model.script = [Hang()]
    squad.start("Go")

    with wire(hub, squad.conversation) as server:
        server.begin_wait(1)
        server.call(2, "list_handoffs")
        server.send("notifications/cancelled", {"requestId": 1, "reason": "timed out after 5.0s"})
        server.call(3, "list_handoffs")
        server.begin_wait(4, _meta={"progressToken": "every two seconds"})

        messages = map(json.loads, itertools.islice(server.process.stdout, 5))
        assert next(each for each in messages if "result" in each)["result"]["structuredContent"]["running"] == 1


def test_cline_gets_every_long_result_once_and_uncut(hub, squad, model):
    text = '"é"\\\n' * 4000
    model.script = lambda request: text if request.task == "Long" else "Short."
    long = squad.start("Long")
    sessions = [long.id, *(squad.start("Go", label="x" * 100).id for _ in range(30))]
    paths = [f"{number:02}{'x' * 200}" for number in range(40)]
    for path in paths:
        squad.save_handoff(path, text)
    ids = itertools.count(1)

    with wire(hub, squad.conversation, name="@cline/core") as cline:

        def shown(tool, **arguments):
            message = cline.call(next(ids), tool, **arguments)
            assert "structuredContent" not in message
            assert len(json.dumps(message, indent=2, ensure_ascii=False)) <= 8000
            return json.loads(message["content"][0]["text"])

        def whole(tool, field, **arguments):
            pages = [shown(tool, **arguments)]
            while "nextOffset" in pages[-1]:
                pages.append(shown(tool, offset=pages[-1]["nextOffset"], **arguments))
            return [part for page in pages for part in page[field]]

        steers = []
        while batch := shown("wait_subagents")["steers"]:
            steers += batch
        assert sorted(steer["sessionId"] for steer in steers) == sorted(sessions)
        (cut,) = [steer["text"] for steer in steers if steer["sessionId"] == long.id]
        assert ("get_subagent has the whole" in cut, cut.endswith(long.id)) == (True, True)
        assert "".join(whole("get_subagent", "text", sessionId=long.id)) == text
        assert "".join(whole("read_handoff", "content", path=paths[0])) == text
        assert whole("list_handoffs", "handoffs") == paths
        assert [row["sessionId"] for row in whole("list_subagents", "subagents")] == sessions
