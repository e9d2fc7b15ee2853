"""compose.yaml without a Docker engine: its commands, environments and health checks run as processes."""

import base64
import json
import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
import yaml

from squad import Squad
from squad.config import landlock
from squad.config.routes import is_provider_variable
from squad.store.fleet import WorkerInfo
from squad.testing import ScriptedModel, call
from tests.harness import clean_environment, free_port, until
from tests.servers.http.serving import TOKEN, Api

ROOT = Path(__file__).parents[3]
REQUIRED = {"REDIS_PASSWORD": "aZ09._~-", "FLOWER_PASSWORD": "p@ss: $w/rd#", "WORKSPACE": "/srv/work"}


def services(variables):
    """As Compose reads them, for the forms of interpolation that the file uses."""

    def value(match):
        if match[0] == "$$":
            return "$"
        return variables[match[1]] if match[2] == "?" else variables.get(match[1]) or match[3]

    def fill(node):
        if isinstance(node, dict):
            return {key: variables.get(key) if item is None else fill(item) for key, item in node.items()}
        if isinstance(node, list):
            return [fill(item) for item in node]
        return re.sub(r"\$\$|\$\{(\w+):([?-])([^}]*)\}", value, node) if isinstance(node, str) else node

    return fill(yaml.safe_load((ROOT / "compose.yaml").read_text())["services"])


class Stack:
    """Only addresses differ from the file: every host is loopback, and every port is a free one."""

    def __init__(self, spawn, folder, variables):
        self._spawn, self._home, self._services = spawn, str(folder), services(REQUIRED | variables)
        self.ports = {port: str(free_port()) for port in ("6379", "5555", "8765", "9464")}

    def run(self, service, name=None):
        return self._start(name or service, service, self._services[service]["command"])

    def is_healthy(self, service, *more):
        kind, *command = self._services[service]["healthcheck"]["test"]
        assert kind == "CMD"
        return self._start(f"{service}-health", service, [*command, *more]).wait(30) == 0

    def _start(self, name, service, command):
        given = self._services[service]["environment"]
        environment = {variable: self._move(text) for variable, text in given.items() if text is not None}
        return self._spawn(name, [self._move(part) for part in command], environment | {"HOME": self._home})

    def _move(self, text):
        text = text.replace("@redis:", "@127.0.0.1:").replace("0.0.0.0", "127.0.0.1")
        text = text.replace("exec redis-server", "exec redis-server --bind 127.0.0.1")
        return re.sub(r"(?<![^ :])(6379|5555|8765|9464)(?![^ /])", lambda match: self.ports[match[0]], text)


def get(port, path, login=None):
    """The status and the body, or (None, "") while nothing listens."""
    headers = {"Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"} if login else {}
    request = Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        with build_opener(ProxyHandler({})).open(request, timeout=30) as response:
            return response.status, response.read().decode()
    except HTTPError as error:
        return error.code, ""
    except URLError:
        return None, ""


def test_the_services_run_a_session(spawn, tmp_path, monkeypatch):
    workspace = tmp_path / "work space"
    workspace.mkdir()
    # As under Docker's defaults, bubblewrap is there but cannot run.
    (tmp_path / "bwrap").write_text("#!/bin/sh\nexit 1")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with ScriptedModel([call("run_command", command="env > environment"), "Done."]) as model:
        stack = Stack(spawn, tmp_path, model.environment | {"WORKSPACE": str(workspace), "SQUAD_API_TOKEN": TOKEN})
        flower, metrics, login = stack.ports["5555"], stack.ports["9464"], f"squad:{REQUIRED['FLOWER_PASSWORD']}"
        assert not stack.is_healthy("redis")
        stack.run("redis")
        until(lambda: stack.is_healthy("redis"))
        assert not stack.is_healthy("worker")
        first, second = (stack.run("worker", f"worker-{number}") for number in (1, 2))
        stack.run("flower")
        stack.run("metrics")
        server = stack.run("serve")
        until(lambda: all(" ready." in worker.log.read_text() for worker in (first, second)), timeout=90)
        until(lambda: get(flower, "/api/workers?refresh=1", login)[1].count('"stats"') == 2)
        assert stack.is_healthy("worker")

        url = f"redis://:{REQUIRED['REDIS_PASSWORD']}@127.0.0.1:{stack.ports['6379']}"
        with Squad(url, cwd=workspace, model=model.name) as squad:
            report = squad.start("Go", preset="anvil").wait(90)
            assert "SQUAD_WORKSPACE_ROOTS" in squad.start("Go", cwd=tmp_path).wait(30).error
            backend = None if landlock.problem() else "Landlock"
            assert [worker.sandbox_backend for worker in squad.workers()] == [backend] * 2

    assert report.text == "Done."
    assert REQUIRED["REDIS_PASSWORD"] not in (workspace / "environment").read_text()
    until(lambda: report.id in get(flower, "/api/tasks", login)[1])
    assert [get(flower, "/api/tasks", wrong)[0] for wrong in (None, "squad:", "squad:p@ss")] == [401] * 3
    assert re.search(r'turns_total\{.*"completed"\} 1', until(lambda: get(metrics, "/metrics")[1]))
    until(lambda: "Serving at" in server.log.read_text())
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with Api(base_url=f"http://127.0.0.1:{stack.ports['8765']}/v1", headers=headers, trust_env=False) as api:
        assert (api.read(f"/sessions/{report.id}")["text"], api.read("/server")["cwd"]) == ("Done.", str(workspace))
    first.send_signal(signal.SIGTERM)
    assert first.wait(30) == 0
    assert [stack.is_healthy("worker", f"--pid={worker.pid}") for worker in (first, second)] == [False, True]


def test_no_key_is_given_twice():
    """Compose refuses such a file, while PyYAML takes the last value."""
    unread = [yaml.compose((ROOT / "compose.yaml").read_text())]
    while unread:
        if isinstance(node := unread.pop(), yaml.MappingNode):
            keys = [key.value for key, _ in node.value]
            assert sorted(keys) == sorted(set(keys))
            unread += [value for _, value in node.value]


def test_a_worker_on_another_host_does_not_make_this_one_healthy(fleet, spawn):
    other = WorkerInfo(id=f"{socket.gethostname()}-2-7-abcdef", version="1", queues=("default",), routes=())
    fleet.redis.client.hset("squad:workers", other.id, other.model_dump_json())
    fleet.redis.client.zadd("squad:alive", {other.id: "+inf"})

    check = spawn("health", services(REQUIRED)["worker"]["healthcheck"]["test"][1:], fleet.environment)

    assert check.wait(30) == 1
    assert "No worker on" in check.log.read_text()


@pytest.mark.parametrize(
    ("service", "password"),
    [*(("redis", f"s3cret{special}x") for special in "@/#?%: $é"), ("flower", "s3cret,x:y")],
)
def test_a_password_that_would_be_misread_is_refused(spawn, tmp_path, service, password):
    variable = f"{service.upper()}_PASSWORD"

    process = Stack(spawn, tmp_path, {variable: password}).run(service)

    assert process.wait(30) == 2
    (line,) = process.log.read_text().splitlines()
    assert line.startswith(variable)
    assert "s3cret" not in line


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        # The first major version, which was written in Python, reads an older format.
        with suppress(FileNotFoundError):
            version = subprocess.run([*command, "version", "--short"], capture_output=True, text=True)
            if version.returncode == 0 and not version.stdout.startswith("1."):
                return command
    pytest.skip("Docker Compose is not installed")


def configure(compose, folder, variables):
    """Follows the manual: .env.example becomes .env, with values filled in."""
    shutil.copy(ROOT / "compose.yaml", folder)
    filled = "".join(f"{name}='{value}'\n" for name, value in variables.items())
    (folder / ".env").write_text((ROOT / ".env.example").read_text() + filled)
    environment = {name: value for name, value in clean_environment().items() if name in ("PATH", "HOME")}
    command = [*compose, "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_compose_reads_the_file_as_these_tests_do(compose, tmp_path):
    variables = REQUIRED | {"ANTHROPIC_API_KEY": "a-key", "SQUAD_API_TOKEN": TOKEN}

    result = configure(compose, tmp_path, variables)

    assert (result.returncode, result.stderr) == (0, "")
    theirs, ours = json.loads(result.stdout.replace("$$", "$"))["services"], services(variables)
    for part in ("command", "environment"):
        assert {name: theirs[name][part] for name in theirs} == {name: ours[name][part] for name in ours}
    assert [name for name in theirs if any(map(is_provider_variable, theirs[name]["environment"]))] == ["worker"]
    assert [port["host_ip"] for service in theirs.values() for port in service.get("ports", ())] == ["127.0.0.1"] * 4
    worker = theirs["worker"]
    assert not {"ports", "container_name"} & worker.keys(), "either would stop --scale"
    assert [(mount["source"], mount["target"]) for mount in worker["volumes"]] == [("/srv/work", "/srv/work")]
    assert int(worker["stop_grace_period"].rstrip("s")) > int(worker["environment"]["SQUAD_DRAIN_SECONDS"]) + 5


@pytest.mark.parametrize("missing", REQUIRED)
def test_compose_has_no_default_for_a_password_or_the_workspace(compose, tmp_path, missing):
    result = configure(compose, tmp_path, {name: value for name, value in REQUIRED.items() if name != missing})

    assert result.returncode != 0
    assert f"{missing} is missing a value" in result.stderr
