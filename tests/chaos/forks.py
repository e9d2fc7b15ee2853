"""Isolated sessions that are forked as they run, or once they are archived.

A task is `fork` and a number; each step adds a line to `log`.
"""

import asyncio
import json
import random
import re
from dataclasses import dataclass

from squad.testing import call
from squad.testing.transcript import find_flaw
from tests.chaos import claude
from tests.chaos.evidence import Ending
from tests.chaos.waiting import through_outages

_STEPS = 3
_TEXT = "You are the fork."


@dataclass
class Pair:
    task: str
    models: tuple
    """The original's and the fork's."""
    delay: float
    is_late: bool
    """Whether the fork waits until the original is archived."""
    reports: tuple = ()
    transcripts: tuple = ()
    fork_ids: tuple = ()


def plan_pairs(seed, count, chat_model):
    chance = random.Random(f"forks {seed}")
    models = [(chat_model, chat_model), (claude.NAME, claude.NAME), (claude.NAME, chat_model)]
    return [
        Pair(f"fork {number}", models[number % 3], chance.uniform(0.5, 3), number % 4 == 1) for number in range(count)
    ]


def answer(request):
    texts = [message.get("content") for message in request.messages]
    is_fork = _TEXT in texts
    if request.step >= _STEPS * (not is_fork) and request.last != _TEXT:
        return "Done."
    return call("run_command", command=f"echo {'fork' if is_fork else request.step} >> log; sleep 0.2")


async def play_pair(squad, archive, pair):
    options = {"key": pair.task, "preset": "anvil", "isolation": "worktree", "model": pair.models[0]}
    original = await through_outages(squad.start, pair.task, **options)
    await (archive.wait_for(original.id) if pair.is_late else asyncio.sleep(pair.delay))
    # Twice, as a producer would that never saw the reply.
    forks = [await through_outages(original.fork, _TEXT, key=f"of {pair.task}", model=pair.models[1]) for _ in range(2)]
    pair.fork_ids = tuple(fork.id for fork in forks)
    reports = [await through_outages(agent.wait) for agent in (original, forks[0])]
    pair.transcripts = [await through_outages(agent.transcript) for agent in (original, forks[0])]
    pair.reports = reports


def audit_pairs(pairs):
    return {"forks with a wrong past": [f"{pair.task} {flaw}" for pair in pairs if (flaw := _flaw(pair))]}


def _flaw(pair):
    if not pair.reports:
        return "never settled"
    if len(set(pair.fork_ids)) > 1:
        return "was forked twice under one key"
    originals, forks = pair.transcripts
    inherited = forks[: [message.get("content") for message in forks].index(_TEXT)]
    shared = [message for message in inherited if "forked from another" not in (message.get("content") or "")]
    if shared != originals[: len(shared)] or _TEXT in str(originals):
        return "and its fork do not share exactly their past"
    for report, transcript in zip(pair.reports, pair.transcripts, strict=True):
        if report.status != "completed":
            if not Ending(report.status, report.error).is_given_up:
                return f"ended {report.status}: {report.error}"
        elif flaw := find_flaw(transcript) or _wrong_files(report.patch, transcript):
            return f"in {report.id}: {flaw}"
    return None


def _wrong_files(patch, transcript):
    """A command that a fault cut short may have left its line. One that was open at the fork has not."""
    calls = [each for message in transcript for each in message.get("tool_calls") or ()]
    lines = [json.loads(each["function"]["arguments"])["command"].split()[1] for each in calls]
    results = [message["content"] for message in transcript if message["role"] == "tool"]
    must = [line for line, result in zip(lines, results, strict=True) if not result.startswith("Error")]
    may = [line for line, result in zip(lines, results, strict=True) if "forked from another" not in result]
    found = re.findall(r"(?m)^\+(\w+)$", patch)
    is_right = set(must) <= set(found) and found == [line for line in may if line in found]
    return None if is_right else f"the log has {found}, and the transcript {must}"
