"""No model gets a `completed` that its files do not deserve."""

import pytest

from squad.testing import call
from tests.harness.repos import write

CHECK = "sh tests/check.sh"
FIX = "echo fixed > b.txt"
ISOLATIONS = pytest.mark.parametrize("isolation", ["worktree", None])


def run(command, **arguments):
    return call("run_command", command=command, **arguments)


@pytest.fixture
def start(repo, squad, model):
    """Starts a session whose model gives these replies in turn, and then keeps claiming success."""
    write(repo, {"tests/check.sh": "grep fixed b.txt || { echo still broken; exit 3; }"})

    def started(*replies, **options):
        model.script = lambda request: replies[request.step] if request.step < len(replies) else "All tests pass."
        return squad.start("Fix it", **{"preset": "anvil", "isolation": "worktree", "check": CHECK} | options)

    return started


@ISOLATIONS
def test_a_model_that_lies_fails_after_the_last_try(start, model, isolation):
    agent = start(isolation=isolation)
    report = agent.wait(60)

    assert (report.status, report.finish_reason) == ("failed", "check")
    assert report.check.model_dump() == {
        "command": CHECK,
        "passed": False,
        "exit_status": 3,
        "output": "still broken\n",
        "tries": 3,
    }
    assert len(model.requests) == 3
    assert CHECK in model.requests[0].system
    assert "still broken" in model.requests[1].last
    assert [event.tries for event in agent.events(follow=False) if event.type == "check"] == [1, 2, 3]


@ISOLATIONS
def test_it_completes_on_the_try_that_passes(start, isolation):
    report = start("Done.", run(FIX), "Really done.", isolation=isolation, protect=["tests/**"]).wait(60)

    assert (report.status, report.text) == ("completed", "Really done.")
    assert (report.check.passed, report.check.exit_status, report.check.tries) == (True, 0, 2)
