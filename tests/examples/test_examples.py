"""Each example runs as a user would run it, in a process of its own."""

import json
import socket
import subprocess
import sys

import httpx
import pytest

from squad.demo import sample, script
from squad.testing import Fault, Gate, Reply, call
from tests.examples.running import EXAMPLES, python
from tests.harness import by_task
from tests.harness.repos import make_repo, write


def run(hub, example, *arguments, **variables):
    return python(hub.workspace, hub.environment | variables, EXAMPLES / example, *arguments)


def test_the_pipeline_fixes_the_bug(hub, model, monkeypatch):
    monkeypatch.setattr(script, "RECON", "recon.md")
    monkeypatch.setattr(script, "PLAN", "plan.md")
    # The sandbox may hide this test's own interpreter.
    monkeypatch.setattr(script, "TEST_COMMAND", ("python3", "-B", "-m", "unittest"))
    model.script = script.pipeline
    assert not sample.run_tests(sample.create(hub.workspace)).passed

    done = run(hub, "pipeline.py", "Fix the logins")

    assert done.returncode == 0, done.stderr
    assert sample.run_tests(hub.workspace).passed
    assert [line.split(":")[0] for line in done.stdout.splitlines()] == ["phantom", "oracle", "anvil", "inquisitor"]
    assert "inquisitor: No findings" in done.stdout
    assert all("Fix the logins" in request.task for request in model.requests)


def test_the_pipeline_stops_at_a_failure(hub, model):
    model.script = [Fault(400, "Not today")]
    done = run(hub, "pipeline.py", "Fix the logins")
    assert (done.returncode, len(model.requests)) == (1, 1)
    assert done.stderr.startswith("phantom failed") and "Not today" in done.stderr


def test_the_review_is_typed_capped_and_resumed(hub, model):
    def reviewer(request):
        if not request.results:
            return call("read_file", path=request.task.split(": ")[1])
        finding = {"line": 1, "severity": "high", "problem": "It divides by zero"}
        return json.dumps({"findings": [finding] if "/ 0" in request.results[0] else []})

    def review(dollars):
        model.requests.clear()
        done = run(hub, "review_repo.py", "--max-cost", dollars, SQUAD_MODEL="openai/gpt-4o-mini")
        return done, {request.task.split(": ")[1] for request in model.requests}

    model.script = reviewer
    make_repo(hub.workspace, {"bad.py": "1 / 0\n", "src/é b.py": "1 / 2\n", "notes.md": "1 / 0\n"})

    done, asked = review(0.000001)
    assert (done.returncode, done.stdout, asked) == (1, "", set())
    assert done.stderr.count("not reviewed") == 2 and "budget" in done.stderr

    done, asked = review(1)
    assert (done.returncode, done.stdout) == (0, "bad.py:1: high: It divides by zero\n")
    assert asked == {"bad.py", "src/é b.py"}

    write(hub.workspace, {"src/é b.py": "2 / 0\n"})
    done, asked = review(1)
    assert (done.returncode, asked) == (0, {"src/é b.py"})
    assert sorted(line.split(":")[0] for line in done.stdout.splitlines()) == ["bad.py", "src/é b.py"]


def test_a_pydantic_ai_agent_delegates(hub, model):
    write(hub.workspace, {"notes.txt": "Ship on Friday"})
    model.script = by_task(
        When=[
            call("start_subagent", task="Read notes.txt", preset="nobody"),
            call("start_subagent", task="Read notes.txt"),
            call("wait_subagents"),
            lambda request: json.loads(request.last)["steers"][0]["text"],
        ],
        Read=[call("read_file", path="notes.txt"), lambda request: request.last],
    )
    done = run(hub, "pydantic_ai_lead.py", "When do we ship?", LEAD_MODEL="openai-chat:lead", OPENAI_BASE_URL=model.url)

    assert done.returncode == 0, done.stderr
    assert "Ship on Friday" in done.stdout
    lead = model.requests[-1]
    assert lead.model == "lead" and "nobody" in json.loads(lead.results[0])["error"]


@pytest.fixture
def api(hub):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        options = ["--app-dir", str(EXAMPLES), "--fd", str(listener.fileno())]
        command = [sys.executable, "-B", "-m", "uvicorn", "streaming_api:app", *options]
        server = subprocess.Popen(command, cwd=hub.workspace, env=hub.environment, pass_fds=[listener.fileno()])
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with httpx.Client(base_url=url, timeout=30, trust_env=False) as client:
            yield client
    finally:
        server.kill()
        server.wait()


def server_sent(response):
    fields = {}
    for line in response.iter_lines():
        if line:
            name, _, value = line.partition(": ")
            fields[name] = value
        elif "event" in fields:
            yield fields
            fields = {}


def test_the_api_streams_live_and_resumes_from_the_last_event_id(api, model):
    gate = Gate()
    model.script = [Reply("Looking.\n", [call("list_files")]), gate.then("It is empty.")]
    path = f"/tasks/{api.post('/tasks', json={'task': 'Explain this repo'}).json()['id']}/events"

    seen = []
    with api.stream("GET", path) as response:
        assert response.headers["content-type"].startswith("text/event-stream")
        for event in server_sent(response):
            seen.append(event)
            if event["event"] == "tool_call":
                break
    gate.open()
    with api.stream("GET", path, headers={"Last-Event-ID": seen[-1]["id"]}) as response:
        seen += server_sent(response)

    assert seen == list(server_sent(api.get(path)))
    assert "".join(json.loads(e["data"])["text"] for e in seen if e["event"] == "text") == "Looking.\nIt is empty."
    assert (json.loads(seen[-2]["data"])["status"], seen[-1]["event"]) == ("completed", "end")

    assert api.get(path, headers={"Last-Event-ID": "soon"}).status_code == 422
    assert api.get("/tasks/0123456789abcdef/events").status_code == 404
    assert api.post("/tasks", json={"task": " "}).status_code == 422
