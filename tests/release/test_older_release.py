"""The release that wrote format 1, run from this repository's history, meets this one."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.harness import until

RELEASE = "7bc97d0"


@pytest.fixture
def older(fleet, tmp_path):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        pytest.skip("This copy does not have the release in its history.")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    for name in ("presets", "skills"):
        (tmp_path / name).rename(tmp_path / "squad" / name)
    return {"env": fleet.environment | {"PYTHONPATH": f"{tmp_path}:{tmp_path}/workers"}, "cwd": fleet.workspace}


def test_its_work_goes_on_and_its_processes_are_shut_out(fleet, older):
    def command(*arguments):
        return subprocess.run([sys.executable, "-m", "squad", *arguments], capture_output=True, text=True, **older)

    log, client = fleet.folder / "older.log", fleet.redis.client
    fleet.model.script = ["Done."]
    with log.open("w") as output:
        worker = subprocess.Popen([sys.executable, "-m", "squad_workers"], stdout=output, stderr=output, **older)
    try:
        queued = command("start", "Go", "--model", fleet.model.name, "--queue", "other").stdout.strip()
        until(lambda: " ready." in log.read_text(), timeout=90)
        squad = fleet.squad()
        assert (squad.subagent(queued).get().status, client.get("squad:format")) == ("queued", b"1")

        eaten = squad.start("Go")
        until(lambda: "raised unexpected" in log.read_text())
        fleet.worker(queues="default,other")
        until(lambda: "Canceling queue default" in log.read_text())
        refusals = log.read_text().count("raised unexpected")
        agents = [squad.subagent(queued), eaten, *(squad.start("Go") for _ in range(8))]

        assert {agent.wait(30).text for agent in agents} == {"Done."}
        assert (len(fleet.model.requests), log.read_text().count("raised unexpected")) == (10, refusals)
        for said in (log.read_text(), command("cancel", queued).stderr):
            assert "format 3, which is newer than this release. Upgrade squad." in said
    finally:
        worker.kill()
        worker.wait()
