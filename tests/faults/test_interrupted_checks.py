"""Checks that meet a crash, a time limit or a worker without a sandbox."""

import asyncio
from types import SimpleNamespace

import pytest

from squad import SettingsError
from squad.config.worker_settings import WorkerSettings
from squad.core.options import RunOptions
from squad.core.spec import Lineage, SessionSpec
from squad_workers.turn.checks import Checker
from tests.harness import is_alive, pid_in, until


def test_a_crash_neither_skips_a_check_nor_gives_back_its_tries(fleet):
    first = fleet.worker()
    fleet.model.script = lambda request: "It works."
    hangs_the_second_time = "echo >> runs; if test $(wc -l < runs) = 2; then echo $$ > pid; sleep 300; fi; false"
    agent = fleet.squad().start("Go", preset="anvil", check=hangs_the_second_time, check_tries=2)
    pid = pid_in(fleet.workspace / "pid")

    first.kill()
    until(lambda: not is_alive(pid))
    fleet.worker()

    assert (agent.wait(30).finish_reason, agent.get().check.tries) == ("check", 2)
    assert ((fleet.workspace / "runs").read_text(), len(fleet.model.requests)) == ("\n" * 3, 2)


def test_a_check_times_out_and_without_a_sandbox_is_no_way_round_approval(fleet):
    fleet.worker(SQUAD_SANDBOX="off", SQUAD_CHECK_TIMEOUT_SECONDS="0.3")
    fleet.model.script = lambda request: "It works."
    squad = fleet.squad()

    refused = squad.start("Go", preset="anvil", check="touch ran", approve=["run_command"], asks=True).wait(30)
    assert "without a sandbox" in refused.error
    assert not (fleet.model.requests or (fleet.workspace / "ran").exists())

    slow = squad.start("Go", preset="anvil", check="sleep 300", check_tries=2).wait(30)
    assert (slow.finish_reason, slow.check.exit_status, slow.check.tries) == ("check", None, 2)
    assert "timed out after 0.3 s" in fleet.model.requests[1].last


def test_a_worker_that_lacks_a_sandbox_checks_only_sessions_that_may_run_commands():
    def prepare(tool, network=True):
        worker = SimpleNamespace(settings=WorkerSettings(), benches=SimpleNamespace(are_sandboxed=False))
        spec = SessionSpec.model_construct(tools=(tool,), run=RunOptions(), lineage=Lineage(network=network))
        asyncio.run(Checker(worker, None, SimpleNamespace(spec=spec, protected=None), "true").prepare())

    prepare("run_command")
    for refused in ({"tool": "write_file"}, {"tool": "start_subagent", "network": False}):
        with pytest.raises(SettingsError, match="without a sandbox"):
            prepare(**refused)
