"""/mcp of real `squad serve` processes."""

import asyncio
import itertools
import json
import re
import secrets
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx2
import pytest
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client

from squad.testing import Gate, Hang, call
from tests.harness import free_port, until
from tests.servers.http.serving import READ_TOKEN, TOKEN, serving
from tests.servers.test_mcp import error_of, result_of

HEADERS = {"Authorization": f"Bearer {TOKEN}", "Accept": "application/json, text/event-stream"}


@contextmanager
def serving_mcp(fleet, root):
    with serving(fleet, root, SQUAD_WORKSPACE_ROOTS=str(root)) as server:
        yield f"{server.url}/mcp", server.process
        assert "Traceback" not in server.log.read_text(), server.log.read_text()


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def url(_shared_fleet, root):
    with serving_mcp(_shared_fleet, root) as (url, _):
        yield url


class Host:
    """By hand, so that each request can go to another server."""

    def __init__(self, url, name=None, **query):
        self.url, self.name, self.query, self.headers = url, name or secrets.token_hex(4), query, dict(HEADERS)
        self.ids = itertools.count(1)
        info = {"name": self.name, "version": "1"}
        hello = self.post("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info}, id=0)
        self.headers |= {"Mcp-Session-Id": hello.headers["Mcp-Session-Id"], "Mcp-Protocol-Version": "2025-11-25"}
        self.conversation = answer(hello)["instructions"].split()[-1].rstrip(".")

    @contextmanager
    def begin(self, method, params, *, url=None, **id):
        message = {"jsonrpc": "2.0", "method": method, "params": params, **id}
        sent = {"params": self.query, "headers": self.headers, "json": message, "timeout": 60}
        with httpx2.stream("POST", url or self.url, verify=False, **sent) as response:
            yield response

    def post(self, method, params, **rest):
        with self.begin(method, params, **rest) as response:
            response.read()
            return response

    def begin_wait(self, id, **where):
        return self.begin("tools/call", {"name": "wait_subagents", "arguments": {}}, id=id, **where)

    def call(self, tool, id=None, url=None, **arguments):
        return answer(self.post("tools/call", {"name": tool, "arguments": arguments}, id=id or next(self.ids), url=url))

    def start(self, task="Go"):
        return shown(self.call("start_subagent", task=task))["sessionId"]

    def steers(self, **how):
        return ended(self.call("wait_subagents", **how))

    def cancel(self, id, **where):
        assert self.post("notifications/cancelled", {"requestId": id}, **where).status_code == 202


def answer(response):
    response.read()
    return json.loads(re.findall("^data: (.*)", response.text, re.M)[-1])["result"]


def shown(result):
    return json.loads(result["content"][0]["text"])


def ended(result):
    return [steer["sessionId"] for steer in shown(result)["steers"]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_gets_a_result_once_and_forms_if_its_version_allows(url, model, squad, mode):
    model.script = [call("ask_user", question="Which?"), "Done."]

    async def person(context, form):
        return types.ElicitResult(action="accept", content={"answer": "blue"})

    async def scenario():
        async with httpx2.AsyncClient(headers=HEADERS, timeout=60, verify=False) as http:
            transport = streamable_http_client(f"{url}?conversation={squad.conversation}", http_client=http)
            async with Client(transport, mode=mode, elicitation_callback=person) as client:
                assert len((await client.list_tools()).tools) == len(squad.tools().schemas)
                session = (await result_of(client, "start_subagent", task="Go"))["sessionId"]
                (steer,) = (await result_of(client, "wait_subagents"))["steers"]
                assert (steer["sessionId"], steer["status"]) == (session, "completed")
                assert await result_of(client, "wait_subagents") == {"steers": [], "running": 0}
                assert "It takes: task" in await error_of(client, "start_subagent", job="Map")

    asyncio.run(scenario())
    assert model.requests[1].last.startswith("blue" if mode == "auto" else "Error")
    assert (len(squad.subagents()), list(squad.steers())) == (1, [])


def test_servers_share_a_hosts_waits_and_outlive_each_other(hub, model, url, root):
    gates = {"Together": Gate(), "Cancelled": Gate(), "Restarted": Gate()}
    model.script = lambda request: gates[request.task].then("Done.")
    host = Host(url)

    with serving_mcp(hub, root) as (other, process):
        sessions = [host.start("Together") for _ in range(6)]

        def drain(url):
            results = [host.call("wait_subagents", url=url)]
            while shown(results[-1])["running"]:
                results.append(host.call("wait_subagents", url=url))
            return [session for result in results for session in ended(result)]

        with ThreadPoolExecutor(4) as pool:
            shares = pool.map(drain, [url, other] * 2)
            gates["Together"].open()
            assert sorted(itertools.chain(*shares)) == sorted(sessions)

        session = host.start("Cancelled")
        with host.begin_wait("kept open") as dropped:
            host.cancel("kept open", url=other)
            assert shown(answer(dropped)) == {"steers": [], "running": 1}
        gates["Cancelled"].open()
        assert host.steers(id="crossed") == [session]
        host.cancel("crossed", url=other)
        assert (host.steers(), host.steers()) == ([session], [])

        session = host.start("Restarted")
        with host.begin_wait("closed"):
            pass
        with host.begin_wait("interrupted", url=other) as interrupted:
            process.signal(signal.SIGTERM)
            assert "call wait_subagents again" in answer(interrupted)["content"][0]["text"]
        assert process.wait() == 0

    gates["Restarted"].open()
    assert Host(url).steers() == []
    assert Host(url, host.name).steers() == [session]
    assert Host(url, host.name).steers() == []


def test_a_wait_that_was_cancelled_while_redis_was_away_takes_no_result(fleet, root):
    with serving_mcp(fleet, root) as (url, _):
        host = Host(url)
        session = host.start()
        with host.begin_wait("timed out") as dropped:
            until(lambda: fleet.redis.client.pubsub_channels("squad:on-steers:*"))
            fleet.redis.kill()
            host.cancel("timed out")
            fleet.redis.start()
            fleet.squad().subagent(session).cancel()
            answer(dropped)
        assert until(host.steers) == [session]


def test_a_host_of_the_newest_version_that_gives_up_on_a_wait_gets_the_result_from_the_next(url, hub, squad):
    agent, channel = squad.start("Go", queue="unserved"), f"squad:on-steers:conversation:{squad.conversation}"

    async def scenario():
        async with httpx2.AsyncClient(headers=HEADERS, timeout=60, verify=False) as http:
            transport = streamable_http_client(f"{url}?conversation={squad.conversation}", http_client=http)
            async with Client(transport) as client:
                abandoned = asyncio.create_task(client.call_tool("wait_subagents"))
                await asyncio.to_thread(until, lambda: hub.redis.client.pubsub_channels(channel))
                abandoned.cancel()
                await asyncio.to_thread(until, lambda: not hub.redis.client.pubsub_channels(channel))
                agent.cancel()
                (steer,) = (await result_of(client, "wait_subagents"))["steers"]
                assert steer["sessionId"] == agent.id

    asyncio.run(scenario())


def test_the_sdk_is_loaded_before_any_host_calls_and_after_the_server_is_ready(hub, tmp_path):
    # `python -m` finds it before the SDK. It holds the import up for as long as the server lives.
    (tmp_path / "mcp.py").write_text("import sys\nopen('loading', 'w').close()\nsys.stdin.read()")
    command = [sys.executable, "-m", "squad", "serve", "--port", str(port := free_port())]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=hub.environment, cwd=tmp_path, text=True, **pipes) as server:
        try:
            assert any(f":{port}" in line for line in server.stdout)
            until((tmp_path / "loading").exists)
            assert httpx2.get(f"http://127.0.0.1:{port}/", verify=False).status_code == 200
        finally:
            server.kill()


def test_a_host_is_known_by_the_name_that_it_gave_once(url, model, squad):
    model.script = ["Done."]
    assert "structuredContent" not in Host(url, "Cline").call("list_handoffs")
    assert Host(url, "é \n").call("list_handoffs")["structuredContent"] == {"handoffs": []}

    opencode, session = Host(url, "opencode", conversation=squad.conversation), squad.start("Go").id
    assert opencode.steers(id="answered") == [session]
    opencode.cancel("answered")
    assert opencode.steers() == []


def test_the_url_sets_the_directory_the_model_the_priority_and_the_longest_wait(url, root, model, hub):
    model.script = [Hang()]
    (root / "shop").mkdir()
    host = Host(url, cwd="shop", model=f"{model.name}-chosen", max_wait=0.5, priority="high")
    assert host.conversation != Host(url, host.name).conversation

    assert hub.redis.client.hget(f"squad:session:{host.start()}", "priority") == b"high"
    assert shown(host.call("wait_subagents", timeoutSeconds=3600)) == {"steers": [], "running": 1}
    request = until(lambda: model.requests)[0]
    assert (request.model.endswith("-chosen"), str(root / "shop") in request.system) == (True, True)


def test_nothing_outside_the_roots_is_read(url, root, tmp_path):
    (tmp_path / "secret").mkdir()
    (tmp_path / "secret/SKILL.md").write_text("---\nname: secret\ndescription: Private\n---\nhunter2")
    skill = root / "linked/.squad/skills/plain"
    skill.mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: plain\ndescription: Public\n---\nHello")
    (skill / "notes.md").symlink_to(tmp_path / "secret/SKILL.md")
    (skill.parent / "secret").symlink_to(tmp_path / "secret")
    (root / "linked/out").symlink_to(tmp_path)
    host = Host(url, cwd="linked")

    assert shown(host.call("get_skill", name="plain"))["instructions"] == "Hello"
    refused = [
        host.call("get_skill", name="secret"),
        *(host.call("get_skill", name="plain", file=file) for file in ("notes.md", "../secret/SKILL.md")),
        *(host.call("start_subagent", task="Go", workingDirectory=path) for path in (str(tmp_path), "out", "../..")),
        *(host.call("start_subagent", task="Go", **{name: str(tmp_path)}) for name in ("cwd", "files", "repo", "base")),
    ]
    assert [result["isError"] for result in refused] == [True] * len(refused)
    assert "hunter2" not in str(refused)
    for cwd in (str(tmp_path), "linked/out"):
        assert httpx2.post(url, params={"cwd": cwd}, headers=HEADERS, json={}).json()["code"] == "outside_roots"


def test_the_read_token_and_bad_requests_change_nothing(url, squad, model):
    model.script = ["Done."]
    host, session = Host(url, conversation=squad.conversation), squad.start("Go").wait().id
    wait = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "wait_subagents"}}

    def post(query=(), headers=(), **body):
        sent = {"params": host.query | dict(query), "headers": host.headers | dict(headers)}
        return httpx2.post(url, verify=False, **sent, **body or {"json": wait})

    assert post(headers={"Authorization": f"Bearer {READ_TOKEN}"}).status_code == 403
    assert post(headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert "It takes: conversation" in post({"converzation": "x"}).json()["detail"]
    for query in ({"max_wait": "nan"}, {"conversation": "x" * 999}, {"priority": "urgent"}):
        assert post(query).status_code == 400
    for body in (b"{", b"[]", b"[" * 100_000, b"\xff", b'{"method": "initialize", "params": 1}'):
        assert post(headers={"Content-Type": "application/json"}, content=body).status_code == 400
    assert httpx2.get(url, headers=host.headers).status_code == 405
    assert ended(answer(post(headers={"Mcp-Session-Id": "made.up/"}))) == [session]
