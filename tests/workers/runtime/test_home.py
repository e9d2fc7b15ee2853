"""A worker whose home takes no files says so. A file in the folder's place stops root as well."""

import subprocess
import sys

from tests.harness import until


def test_a_worker_refuses_to_start_without_a_home(fleet):
    (fleet.folder / "home").touch()
    worker = fleet.worker(wait=False)

    assert (worker.wait(), "SQUAD_HOME" in worker.log.read_text()) == (2, True)


def test_a_worker_that_loses_its_home_is_unhealthy_until_it_is_back(fleet):
    link = fleet.folder / "link"
    link.symlink_to(fleet.workspace)
    fleet.worker(SQUAD_HOME=str(link / "home"))
    squad = fleet.squad()

    link.unlink()
    link.touch()
    until(lambda: any(worker.problem for worker in squad.workers()))
    command = [sys.executable, "-m", "squad_workers.health"]
    health = subprocess.run(command, env=fleet.environment, capture_output=True, text=True)
    doctor = fleet.command("doctor")
    assert (health.returncode, f"Cannot use {link}" in health.stderr) == (1, True)
    assert (doctor.returncode, f"Cannot use {link}" in doctor.stdout) == (1, True)

    link.unlink()
    until(lambda: [worker.problem for worker in squad.workers()] == [None])
