"""Workers that share no disk with the producer, or with each other."""

import signal
import subprocess
import sys

from squad.testing import Gate, call
from tests.harness import by_task, until
from tests.harness.repos import make_repo

OPERATIONS = {"add": "a + b", "subtract": "a - b", "multiply": "a * b"}
TESTS = """import unittest, add, subtract, multiply
class Test(unittest.TestCase):
    def test_all(self):
        self.assertEqual((add.run(6, 2), subtract.run(6, 2), multiply.run(6, 2)), (8, 4, 12))
"""


def passes(repo):
    return subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=repo, capture_output=True).returncode == 0


def checkouts(home):
    return list(home.glob("checkouts/*/*/work"))


def test_three_anvils_on_two_disks_survive_a_kill_and_all_their_patches_apply(fleet, tmp_path):
    repo = make_repo(fleet.workspace, {f"{name}.py": "TODO\n" for name in OPERATIONS} | {"test_all.py": TESTS})
    assert not passes(repo)
    halfway = call("run_command", command="echo broken >> add.py; touch editing; sleep 300")
    fleet.model.script = by_task(
        **{
            name: [
                call("write_file", path=f"{name}.py", content="def run(a, b):\n    return None\n"),
                halfway if name == "add" else call("list_files"),
                call("edit_file", path=f"{name}.py", old_text="None", new_text=expression),
                "Done.",
            ]
            for name, expression in OPERATIONS.items()
        }
    )
    squad = fleet.squad()
    agents = [squad.start(name, preset="anvil", isolation="worktree") for name in OPERATIONS]
    hidden = repo.rename(tmp_path / "hidden")

    first = fleet.worker(SQUAD_HOME=str(tmp_path / "first"))
    until(lambda: any((checkout / "editing").exists() for checkout in checkouts(tmp_path / "first")))
    fleet.worker(SQUAD_HOME=str(tmp_path / "second"))
    first.kill()

    assert [agent.wait(60).status for agent in agents] == ["completed"] * 3
    hidden.rename(repo)
    assert [agent.apply() for agent in agents] == [[f"{name}.py"] for name in OPERATIONS]
    assert passes(repo)
    until(lambda: not checkouts(tmp_path / "second"))
    fleet.worker(SQUAD_HOME=str(tmp_path / "first"))
    until(lambda: not checkouts(tmp_path / "first"))


def test_a_missing_shared_directory_names_isolation(fleet):
    agent = fleet.squad().start("Go")
    fleet.workspace.rmdir()
    fleet.worker()

    assert (
        'does not exist on the worker. Mount it there at the same path, or send the files along with isolation="'
        in (agent.wait(30).error)
    )


def test_the_set_up_command_prepares_each_checkout_and_stays_out_of_the_patch(fleet):
    make_repo(fleet.workspace, {"lock": "1\n"})
    set_up = "mkdir deps; echo ready > deps/state; echo 2 > lock"
    old, gate = fleet.worker(SQUAD_SETUP_COMMAND=set_up), Gate()
    look = call("run_command", command="cat deps/state >> seen")
    fleet.model.script = [look, gate.then(look), "Done."]
    squad = fleet.squad()
    agent = squad.start("Go", preset="anvil", isolation="worktree")
    fleet.model.wait_for(lambda request: request.step == 1)

    old.signal(signal.SIGTERM)
    until(lambda: fleet.advertised()[0]["queues"] == [])
    gate.open()
    old.wait()
    fleet.worker(SQUAD_SETUP_COMMAND=set_up)
    fleet.worker(queues="broken", SQUAD_SETUP_COMMAND="echo no registry; exit 3")

    agent.wait(30)
    assert (agent.apply(), (fleet.workspace / "seen").read_text()) == (["seen"], "ready\nready\n")
    error = squad.start("Go", isolation="worktree", queue="broken").wait(30).error
    assert "SQUAD_SETUP_COMMAND failed with exit status 3" in error
    assert "no registry" in error
