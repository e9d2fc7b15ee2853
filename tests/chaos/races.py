"""Sessions of attempts, in a conversation and a repository of their own. A task is `race` and a number."""

import random
from collections import Counter
from dataclasses import dataclass

from squad import Budget
from squad.testing import call
from tests.chaos.evidence import Ending
from tests.chaos.waiting import through_outages

_CHECK = "grep -q right answer"


@dataclass
class Race:
    task: str
    models: list
    at_once: int
    budget: int
    """Of model calls. An attempt needs at least two."""
    report: object = None
    """As it was when it settled."""


def plan_races(seed, count):
    chance = random.Random(f"races {seed}")
    return [
        Race(
            f"race {number}",
            [f"openai/{chance.choice(['right', 'right', 'wrong'])}-{place}" for place in range(3)],
            chance.choice([1, 2, 3, 3]),
            chance.choice([3, 100, 100]),
        )
        for number in range(count)
    ]


def answer(request):
    """Each writes its model's name, again if a fault cut that short, and claims success."""
    has_written = request.results and not request.results[-1].startswith("Error")
    return "It passes." if has_written else call("write_file", path="answer", content=f"{request.model}\n")


async def play(squad, race):
    options = {"attempts": race.models, "at_once": race.at_once, "budget": Budget(requests=race.budget)}
    agent = await through_outages(
        squad.start, race.task, key=race.task, preset="anvil", check=_CHECK, check_tries=1, **options
    )
    race.report = await through_outages(agent.wait)


def audit_races(races, requests):
    calls = Counter(request.task for request in requests)
    settled = [race for race in races if race.report]
    return {
        "attempts without exactly one deserving winner": [
            *(f"{race.task} never settled" for race in races if not race.report),
            *(f"{race.task} {flaw}" for race in settled if (flaw := _wrong_ending(race))),
        ],
        "attempts left running": [
            f"{race.task} settled while {attempt.id} was {attempt.status}"
            for race in settled
            for attempt in race.report.attempts
            if not attempt.finish_reason
        ],
        "overspent budgets": [
            f"{race.task} made {calls[race.task]} calls of {race.budget}"
            for race in races
            if calls[race.task] > race.budget
        ],
    }


def _wrong_ending(race):
    report = race.report
    passed = [attempt for attempt in report.attempts if attempt.status == "completed"]
    if [attempt for attempt in report.attempts if attempt.won] != passed or len(passed) > 1:
        return f"has {len(passed)} completed attempts, and they are not its one winner"
    if (report.status == "completed") != bool(passed):
        return f"is {report.status} with {len(passed)} winners"
    if passed:
        name = passed[0].model.removeprefix("openai/")
        return None if "right" in name and f"+{name}\n" in report.patch else f"has a patch that is not {name}'s"
    if len(report.attempts) < len(race.models):
        return "failed before it had tried every model"
    for each in report.attempts:
        is_excused = each.finish_reason == "budget" or Ending(each.status, each.error).is_given_up
        if "right" in each.model and not is_excused:
            return f"lost an attempt that would have passed: {each.error}"
    return None
