"""Sessions whose patch, answer and handoff are large. A task is `writer` and a number; each has its own repository.

Every other one is isolated. Once all is archived, its changes are applied, if it is, and then undone.
"""

import asyncio
import random
import re
from dataclasses import dataclass
from pathlib import Path

from squad.testing import call
from tests.chaos.evidence import Ending
from tests.chaos.waiting import through_outages
from tests.harness.repos import make_repo

_LINES = {"large": 12_000, "small": 10, "smaller": 1}


@dataclass
class Writer:
    task: str
    is_isolated: bool
    id: str = ""
    repo: Path | None = None
    report: object = None
    handoff: str = ""
    diff: str = ""
    applied: dict | None = None
    """The files in the repository before the undo."""
    undone: dict | None = None


def plan_writers(count):
    return [Writer(f"writer {number}", is_isolated=number % 2 == 0) for number in range(count)]


def text(task, name, lines=12_000):
    """It halves at best when compressed, so the longest is stored in several pieces."""
    return random.Random(f"{task} {name}").randbytes(50 * lines).hex("\n", 50) + "\n"


def files(task):
    return {name: text(task, name, lines) for name, lines in _LINES.items()}


def last_words(task):
    return text(task, "answer", 4000).strip()


def answer(request):
    """It writes a file again if a fault cut that short."""
    left = list(files(request.task).items())[sum(not result.startswith("Error") for result in request.results) :]
    return call("write_file", path=left[0][0], content=left[0][1]) if left else last_words(request.task)


async def play_writer(squad, folder, writer):
    writer.repo = await asyncio.to_thread(make_repo, folder / writer.task, {"README": "Hello.\n"})
    options = {"preset": "anvil", "cwd": writer.repo, "isolation": "worktree" if writer.is_isolated else None}
    agent = await through_outages(squad.start, writer.task, key=writer.task, **options)
    await through_outages(squad.save_handoff, _handoff(writer), text(writer.task, "handoff"))
    await through_outages(agent.wait)
    writer.id = agent.id


async def inspect_writer(squad, writer):
    agent = await through_outages(squad.subagent, writer.id)
    report = await through_outages(agent.get)
    if report.status == "completed":
        writer.handoff = await through_outages(squad.read_handoff, _handoff(writer))
        writer.diff = await through_outages(agent.diff)
        if writer.is_isolated:
            await through_outages(agent.apply, cwd=writer.repo)
        writer.applied = _present(writer)
        await through_outages(agent.undo, force=True, cwd=writer.repo)
        writer.undone = _present(writer)
    writer.report = report


def audit_writers(writers):
    return {"damaged large values": [f"{writer.task} {flaw}" for writer in writers if (flaw := _flaw(writer))]}


def _flaw(writer):
    if not (report := writer.report):
        return "never settled"
    if report.status != "completed":
        return None if Ending(report.status, report.error).is_given_up else f"ended {report.status}: {report.error}"
    wanted = files(writer.task)
    added = re.findall(r"(?m)^\+\+\+ b/(\w+)\n@@.*\n((?:\+\w+\n)+)", writer.diff)
    right = {
        "answer": report.text == last_words(writer.task),
        "handoff": writer.handoff == text(writer.task, "handoff"),
        "diff": {name: lines.replace("+", "") for name, lines in added} == wanted,
        "files": writer.applied == wanted,
        "files after the undo": writer.undone == {},
    }
    wrong = [what for what, is_right in right.items() if not is_right]
    return f"has the wrong {', '.join(wrong)}" if wrong else None


def _handoff(writer):
    return f"{writer.task.replace(' ', '-')}.md"


def _present(writer):
    return {name: (writer.repo / name).read_text() for name in _LINES if (writer.repo / name).exists()}
