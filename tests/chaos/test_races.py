"""The audit of attempts finds each breach that it looks for."""

from types import SimpleNamespace

import pytest

from squad import Attempt
from tests.chaos.races import Race, audit_races

WINNER = Attempt(id="a", model="openai/right-0", status="completed", finish_reason="completed", won=True)
LOSER = Attempt(id="b", model="openai/right-1", status="cancelled", finish_reason="cancelled")
SECOND = LOSER.model_copy(update={"status": "completed", "finish_reason": "completed"})
RUNNING = LOSER.model_copy(update={"status": "running", "finish_reason": None})


def breaches(attempts=(WINNER, LOSER), status="completed", patch="+right-0\n", calls=3):
    report = SimpleNamespace(attempts=attempts, status=status, patch=patch)
    race = Race("race 0", [WINNER.model, LOSER.model], at_once=2, budget=3, report=report)
    return " ".join(line for lines in audit_races([race], [race] * calls).values() for line in lines)


def test_a_sound_race_has_none():
    assert breaches() == ""


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"attempts": (WINNER, SECOND)}, "2 completed attempts"),
        ({"attempts": (WINNER, RUNNING)}, "settled while b was running"),
        ({"attempts": (LOSER, LOSER)}, "completed with 0 winners"),
        ({"attempts": (LOSER,), "status": "failed"}, "before it had tried every model"),
        ({"attempts": (LOSER, LOSER), "status": "failed"}, "would have passed"),
        ({"patch": "+right-1\n"}, "not right-0's"),
        ({"calls": 4}, "4 calls of 3"),
    ],
)
def test_a_breach_is_found(change, complaint):
    assert complaint in breaches(**change)
