"""The main job, in hub mode and in local mode."""

import json
import os
import re
import signal
import subprocess
import sys

import psutil
import pytest

from squad.demo import sample, script
from squad.testing import Hang, Request, ScriptedModel
from tests.harness import clean_environment, free_port, until

SQUAD = [sys.executable, "-m", "squad"]


def processes_in(folder):
    return [p for p in psutil.process_iter(["cwd"]) if (p.info["cwd"] or "").startswith(str(folder))]


def test_the_pipeline_finishes_on_one_slot_of_a_hub(fleet):
    # The agents run the sample's tests with this Python, which the sandbox shows only if it is on PATH.
    fleet.worker(concurrency=1, PATH=os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()]))
    fleet.model.script = script.pipeline
    sample.create(fleet.workspace)
    assert not sample.run_tests(fleet.workspace).passed

    run = fleet.command("run", script.TASK)

    assert run.returncode == 0, run.stderr
    assert sample.run_tests(fleet.workspace).passed
    assert [line.split(":")[0] for line in run.stdout.splitlines()] == ["phantom", "oracle", "anvil", "inquisitor"]
    assert "Blocker" not in run.stdout
    assert "[anvil] edit_file auth/tokens.py\n" in run.stderr
    assert re.search(r"\n5 agents, [\d.]+k tokens, cost unknown\n", run.stderr)
    assert "\x1b" not in run.stderr
    handoffs = fleet.command("handoffs")
    assert handoffs.stdout == "auth/plan.md\nauth/recon.md\n"
    assert "most recent conversation" in handoffs.stderr
    assert "LIFETIME_MINUTES * 60" in fleet.command("handoffs", "auth/plan.md").stdout
    assert re.search(r"lead +completed.*\n\w+  ├ phantom(.*\n){3}\w+  └ inquisitor", fleet.command("ls").stdout)
    assert [report["label"] for report in json.loads(fleet.command("ls", "-n1", "--json").stdout)] == [
        "lead",
        "inquisitor",
    ]


@pytest.mark.parametrize("said_it_waits", [False, True])
def test_the_scripted_lead_goes_on_whenever_the_steer_comes(said_it_waits):
    roles = [("system", "You are lead"), ("user", script.TASK), ("assistant", ""), ("tool", "{}")]
    roles += [("assistant", "Waiting.")] * said_it_waits
    roles += [("user", 'Sub-agent "phantom" completed (1s).\n\nDone.\n\nSession ID: 1')]

    answer = script.pipeline(Request({"messages": [{"role": role, "content": text} for role, text in roles]}))

    assert json.loads(answer.arguments)["preset"] == "oracle"


def test_the_demo_ignores_the_users_setup_and_leaves_nothing(tmp_path):
    for folder in ("cline/settings/agents", ".squad/agents"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "lead.md").write_text("You are someone else.")
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    users = {
        "TMPDIR": str(temporary),
        "SQUAD_HOME": str(tmp_path / "home"),
        "SQUAD_REDIS_URL": f"redis://127.0.0.1:{free_port()}",
        "SQUAD_LEASE_SECONDS": "soon",
        "SQUAD_MODEL": "no model",
        "CLINE_DATA_DIR": str(tmp_path / "cline"),
    }

    run = subprocess.run(
        [*SQUAD, "demo"], env=clean_environment() | users, cwd=tmp_path, capture_output=True, text=True
    )

    assert run.returncode == 0, run.stderr
    assert "Only the model is scripted" in run.stderr
    assert re.search(r"Before: .*FAILED \(failures=1\)", run.stderr)
    assert re.search(r"After: .*Ran 3 tests.*OK", run.stdout)
    assert "inquisitor: No findings" in run.stdout
    verdicts = re.findall(r"\[(\w+)\] (?:the )?check (passed|failed)", run.stderr)
    assert verdicts == [("anvil", "failed"), ("anvil", "passed"), ("lead", "passed")]
    assert (list(temporary.iterdir()), (tmp_path / "home").exists()) == ([], False)
    until(lambda: not processes_in(temporary))


def test_a_signal_during_a_cold_start_cancels_and_down_counts_what_is_left(tmp_path):
    home = tmp_path / "home"
    with ScriptedModel([Hang()]) as model:
        environment = os.environ | model.environment | {"SQUAD_HOME": str(home), "SQUAD_DRAIN_SECONDS": "0"}
        where = {"env": environment, "cwd": tmp_path, "text": True}

        def squad(*arguments):
            return subprocess.run([*SQUAD, *arguments], capture_output=True, **where)

        assert (squad("down").stderr, home.exists()) == ("Nothing is running locally.\n", False)
        try:
            with subprocess.Popen([*SQUAD, "run", "Go"], stderr=subprocess.PIPE, **where) as run:
                until(lambda: list(home.glob("run/local-*.lock")))
                run.send_signal(signal.SIGTERM)
                said = run.communicate(timeout=90)[1]
            assert run.returncode == 1
            assert re.search(r"(?s)Cancelling.*in conversation.*was cancelled", said)
            assert squad("start", "Go").returncode == 0
        finally:
            down = squad("down")

    assert down.returncode == 0
    assert re.search(r"1 session .*unsettled.*squad wait", down.stderr)
    until(lambda: not processes_in(home))
