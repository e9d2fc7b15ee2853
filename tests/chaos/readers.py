"""Sessions with long transcripts of real code. A task is `reader` and a number; each step reads the next file.

Every other one is shown a picture, begins on a model that is out of credit, and falls back to one whose window is so
small that it must be compacted again and again. Each gets a follow-up once it is archived.
"""

import json
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import squad
from squad.testing import Fault, call
from squad.testing.transcript import find_flaw
from tests.chaos import claude
from tests.chaos.evidence import Ending
from tests.chaos.waiting import through_outages
from tests.harness.media import picture
from tests.harness.repos import write

FACTS = {"openai/small": {"window": 40_000, "vision": True}}
FOLLOW_UP = "Are you still there?"
_FILES, _LINES = 24, 300


@dataclass
class Reader:
    task: str
    is_cramped: bool
    id: str = ""
    report: object = None
    transcript: tuple = ()
    notices: tuple = ()


def plan_readers(count):
    return [Reader(f"reader {number}", is_cramped=number % 2 == 0) for number in range(count)]


@cache
def pages():
    lines = [
        line for path in sorted(Path(squad.__file__).parent.rglob("*.py")) for line in path.read_text().split("\n")
    ]
    lines = list(filter(None, lines))
    return [lines[number * _LINES :][:_LINES] for number in range(_FILES)]


def lay_out(folder):
    write(folder, {f"code/{number}": "\n".join([*page, ""]) for number, page in enumerate(pages())})
    write(folder, {"picture.png": picture()})


def answer(request):
    if request.model == "broke":
        return Fault(402, "You are out of credits.")
    if request.task.startswith("# Task"):
        return "I have read some of the files."
    if request.model == "small" and "data:image/png" not in str(request.messages[1]):
        return Fault(400, "What was attached to the task is missing.")
    read = _read(request.messages)
    following = read[-1][0] + 1 if read else 0
    return call("read_file", path=f"code/{following}") if following < _FILES else "I have read them all."


async def play_reader(squad, archive, folder, reader):
    cramped = {"model": "openai/broke", "fallbacks": ["openai/small"], "files": [folder / "picture.png"]}
    options = cramped if reader.is_cramped else {"model": claude.NAME, "stream": True}
    agent = await through_outages(squad.start, reader.task, key=reader.task, preset="anvil", cwd=folder, **options)
    await through_outages(agent.wait)
    await archive.wait_for(agent.id)
    await through_outages(agent.message, FOLLOW_UP, key=f"to {reader.task}")
    await through_outages(agent.wait)
    reader.id = agent.id


async def inspect_reader(squad, reader):
    agent = await squad.subagent(reader.id)
    reader.notices = [event.kind async for event in agent.events(follow=False) if event.type == "notice"]
    reader.transcript, reader.report = await agent.transcript(), await agent.get()


def audit_readers(readers):
    return {"damaged long transcripts": [f"{reader.task} {flaw}" for reader in readers if (flaw := _flaw(reader))]}


def _flaw(reader):
    if not (report := reader.report):
        return "never settled"
    if report.status != "completed":
        return None if Ending(report.status, report.error).is_given_up else f"ended {report.status}: {report.error}"
    if flaw := find_flaw(reader.transcript):
        return flaw
    read = [(number, re.findall(r"(?m)^ *\d+\t(.*)$", text)) for number, text in _read(reader.transcript)]
    if read != list(enumerate(pages())):
        return f"does not hold each file once, whole and in order: {[number for number, _ in read]}"
    if (times := [message.get("content") for message in reader.transcript].count(FOLLOW_UP)) != 1:
        return f"got its follow-up {times} times"
    if reader.is_cramped and (reader.notices.count("fallback") != 1 or "compacted" not in reader.notices):
        return f"should have fallen back once and been compacted, and its notices are {reader.notices}"
    return None


def _read(messages):
    """The number of each file that was read, with its text."""
    calls = [each for message in messages for each in message.get("tool_calls") or ()]
    numbers = [int(json.loads(each["function"]["arguments"])["path"].removeprefix("code/")) for each in calls]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    return [(number, text) for number, text in zip(numbers, results, strict=True) if not text.startswith("Error")]
