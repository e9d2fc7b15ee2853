"""SQUAD_SANDBOX, presets that tighten it, and what a user is told, on real workers."""

import asyncio
import json
import os
from types import SimpleNamespace

import pytest

from squad.cli.consent import confirm_unsandboxed
from squad.config import bubblewrap, landlock, sandboxes
from squad.core.errors import SettingsError
from squad.events import Notice
from squad.testing import call
from tests.cli.terminal import Terminal


@pytest.fixture
def broken_path(tmp_path):
    """As in a container, where bubblewrap is installed but may not make namespaces."""
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs/bwrap").write_text("#!/bin/sh\necho 'No permissions' >&2; exit 1")
    (tmp_path / "programs/bwrap").chmod(0o755)
    return f"{tmp_path}/programs:{os.environ['PATH']}"


def write_preset(fleet, name, settings):
    folder = fleet.workspace / ".cline/agents"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{name}.md").write_text(f"---\nname: {name}\ndescription: A test\n{settings}\n---\nWork.")


def notices(agent):
    return [event.kind for event in agent.events() if isinstance(event, Notice)]


def sandbox_findings(fleet, **settings):
    return [line for line in fleet.command("doctor", **settings).stdout.splitlines() if "sandbox" in line]


@pytest.mark.usefixtures("needs_bubblewrap")
def test_a_worker_sandboxes_by_default(hub, squad, model):
    write_preset(hub, "strict", "tools: run\nsandbox: required\nnetwork: false")
    model.script = [call("run_command", command="touch file && echo made-$((1 + 1))"), "Done."]
    agent = squad.start("Go", preset="strict")
    assert agent.wait(30).status == "completed"
    assert "made-2" in json.dumps(model.requests[-1].body)
    assert not (hub.workspace / "file").exists()
    assert notices(agent) == []
    assert [worker["sandbox"] for worker in hub.advertised()] == [True]
    assert "under bubblewrap" in sandbox_findings(hub)[0]


@pytest.mark.skipif(bool(landlock.problem()), reason="needs Landlock")
def test_where_bubblewrap_cannot_run_landlock_is_in_force_and_says_so(fleet, broken_path, tmp_path):
    fleet.worker(PATH=broken_path, SQUAD_SANDBOX="required")
    (outside := tmp_path / "outside").write_text("decoy")
    commands = ("touch file", f"cat {outside}", "false")
    fleet.model.script = [*(call("run_command", command=command) for command in commands), "Done."]

    assert fleet.squad().start("Go", preset="anvil").wait(30).status == "completed"

    messages = fleet.model.requests[-1].body["messages"]
    _, refused, failed = (json.dumps(message) for message in messages if message["role"] == "tool")
    assert (fleet.workspace / "file").exists()
    assert "Permission denied" in refused and "SQUAD_SANDBOX_READABLE" in refused
    assert "Landlock" not in failed
    assert "$TMPDIR" in json.dumps(messages[:2])
    report = fleet.command("doctor").stdout
    assert "under Landlock on every worker" in report and "SQUAD_SANDBOX=off" in report


def test_run_does_not_warn_where_either_back_end_is_in_force(backend, capsys):
    async def preset(_):
        return SimpleNamespace(tools=("run_command",), sandbox=None, network=True)

    asyncio.run(confirm_unsandboxed(SimpleNamespace(is_local=True, preset=preset), "anvil", {}))
    assert capsys.readouterr().err == ""


def test_a_landlock_that_would_let_signals_through_is_not_used(monkeypatch):
    monkeypatch.setattr(bubblewrap, "probe", lambda: bubblewrap.Bubblewrap(None, "bubblewrap is not installed"))
    monkeypatch.setattr(landlock, "version", lambda: 5)
    assert sandboxes.for_mode("auto").backend is None
    with pytest.raises(SettingsError, match=r"not installed, and Landlock needs Linux 6\.12"):
        sandboxes.for_mode("required")


def test_required_refuses_to_start_without_one(fleet, broken_path, tmp_path):
    (tmp_path / "programs/sitecustomize.py").write_text("import platform; platform.machine = lambda: 'vax'")
    result = fleet.command("worker", SQUAD_SANDBOX="required", PATH=broken_path, PYTHONPATH=f"{tmp_path}/programs")
    assert result.returncode == 2
    assert result.stderr.startswith("squad: SQUAD_SANDBOX is required, but bubblewrap")
    assert result.stderr.count("\n") == 1


def test_a_worker_without_one_says_so_and_refuses_presets_that_need_it(fleet):
    fleet.worker(SQUAD_SANDBOX="off")
    write_preset(fleet, "strict", "tools: run\nsandbox: required")
    write_preset(fleet, "offline", "tools: run\nnetwork: false")
    write_preset(fleet, "reader", "tools: explore\nnetwork: false")
    squad, fleet.model.script = fleet.squad(), ["Done.", "Again."]

    assert "`sandbox: required`" in squad.start("Go", preset="strict").wait(30).error
    assert "`network: false`" in squad.start("Go", preset="offline").wait(30).error
    assert not fleet.model.requests
    reader, anvil = squad.start("Go", preset="reader"), squad.start("Go", preset="anvil")
    assert (reader.wait(30).status, anvil.wait(30).status) == ("completed", "completed")
    anvil.message("More")
    assert anvil.wait(30).text == "Again."
    assert (notices(reader), notices(anvil)) == ([], ["no_sandbox"])
    assert "1 of 1" in sandbox_findings(fleet)[0]


def test_run_warns_and_on_a_terminal_asks(fleet):
    fleet.worker(SQUAD_SANDBOX="off")
    fleet.model.script = ["Done."]
    run = ("run", "Go", "--model", fleet.model.name)

    for key in (b"\n", b"\x03"):
        with Terminal(fleet, *run) as terminal:
            terminal.wait_for(r"(?s)without a sandbox.*Go on\?")
            os.write(terminal._keyboard, key)
            assert terminal.status() == 1
    assert not fleet.model.requests
    with Terminal(fleet, *run) as terminal:
        terminal.wait_for(r"Go on\?")
        os.write(terminal._keyboard, b"y\n")
        assert terminal.status() == 0

    piped = fleet.command(*run)
    assert (piped.returncode, piped.stdout) == (0, "Done.\n")
    assert piped.stderr.startswith("Commands will run without a sandbox")
    assert "sandbox" not in fleet.command(*run, "--preset", "phantom").stderr
    fleet.environment["SQUAD_SANDBOX"] = "off"
    with Terminal(fleet, *run) as terminal:
        assert terminal.status() == 0
    assert "without a sandbox" in terminal.text
