"""The seeded jobs, and the model that plays their agents. A session's task is its name, such as `7.0.2`."""

import asyncio
import random
import re
import sys
from collections import defaultdict
from dataclasses import dataclass

from squad.testing import call
from tests.chaos import effects, forks, races, readers, writers

REJECTED = "[From squad] Your answer was not accepted."
NUDGE = "One more thing, from your parent."
_MOVES = [
    (),
    (),
    ("message", "message"),
    ("wait", "message"),
    ("message", "wait", "message"),
    ("cancel", "wait", "message"),
    ("wait", "archived", "message"),
]
_PRIORITIES = ["high", "normal", "normal", "normal", "low"]
_OTHERS = {"race": races, "fork": forks, "reader": readers, "#": readers, "writer": writers}
"""By the first word of the task. A request for a summary begins with a heading."""
_NO_PROMPT = {"role": "system", "content": ""}


@dataclass(frozen=True)
class Agent:
    name: str
    steps: tuple
    """The tool calls of each reply that comes before its first answer."""
    children: tuple = ()
    nudges: bool = False
    """Whether it sends a follow-up to the first child that it hears from."""
    edits: tuple = ()
    """Its side effects, unless commands make them."""

    @property
    def preset(self):
        return "lead" if self.children else "anvil"

    def tree(self):
        return [self, *(agent for child in self.children for agent in child.tree())]


@dataclass(frozen=True)
class Job:
    root: Agent
    moves: tuple
    """What its producer does next, as (pause in seconds, "message" | "wait" | "cancel" | "archived")."""
    runs_commands: bool
    priority: str
    is_over_http: bool

    @property
    def is_cancelled(self):
        return any(move == "cancel" for _, move in self.moves)

    @property
    def asks(self):
        """Whether each of its side effects needs approval."""
        return int(self.root.name) % 3 == 0

    @property
    def fix(self):
        """The side effect without which its check fails. A lead's check needs none."""
        return f"{self.root.name}/fix" if self.check and not self.root.children else None

    @property
    def check(self):
        """It is slow, so that faults land in it."""
        if int(self.root.name) % 3 != 1 or not self.runs_commands:
            return None
        return "sleep 0.3" if self.root.children else f"sleep 0.3; grep -qx {self.root.name}/fix {effects.LOG}"

    @property
    def certain(self):
        """The agents that must come to exist. A cancel may come before the children do."""
        return [self.root] if self.is_cancelled else self.root.tree()


def plan_jobs(seed, sessions, commands):
    """`commands` is the part of the jobs that run commands."""
    chance, jobs = random.Random(seed), []
    while sessions > 0:
        runs_commands = chance.random() < commands
        root = _agent(chance, str(len(jobs)), chance.choice([0, 0, 0, 1, 2]), runs_commands)
        moves = tuple((chance.uniform(0, 1), move) for move in chance.choice(_MOVES))
        jobs.append(Job(root, moves, runs_commands, chance.choice(_PRIORITIES), is_over_http=chance.random() < 0.2))
        sessions -= len(jobs[-1].certain)
    return jobs


def _agent(chance, name, depth, runs_commands):
    if depth == 0:
        steps = [
            [f"{name}/{step}/{n}" for n in range(chance.choice([1, 1, 2]))] for step in range(chance.randint(1, 2))
        ]
        if runs_commands:
            return Agent(name, tuple([effects.by_command(each, chance.uniform(0, 0.3)) for each in s] for s in steps))
        edits = tuple(each for step in steps for each in step)
        return Agent(name, tuple(list(map(effects.by_edit, step)) for step in steps), edits=edits)
    names = [f"{name}.{n}" for n in range(chance.randint(2, 3))]
    children = tuple(_agent(chance, child, chance.randrange(depth), runs_commands) for child in names)
    starts = [call("start_subagent", task=child.name, label=child.name, preset=child.preset) for child in children]
    return Agent(name, (starts,), children, nudges=chance.random() < 0.5)


class Script:
    """Its answers depend only on the transcript, so a step that is asked twice names the same side effects."""

    def __init__(self, seed, jobs):
        self._seed = seed
        self._agents = {agent.name: agent for job in jobs for agent in job.root.tree()}
        self.in_flight, self.by_task = set(), defaultdict(list)

    async def __call__(self, request):
        _lighten(request)
        task, other = request.task, _OTHERS.get(request.task.split()[0])
        self.by_task[task].append(request)
        self.in_flight.add(request)
        try:
            longest = 0.15 if other is readers else 0.6
            await asyncio.sleep(random.Random(f"{self._seed} {task} {request.step}").uniform(0.05, longest))
        except asyncio.CancelledError:
            request.aborted = True
            raise
        finally:
            self.in_flight.discard(request)
        return other.answer(request) if other else self._answer(self._agents[task], request)

    def _answer(self, agent, request):
        if request.step < len(agent.steps):
            return agent.steps[request.step]
        is_liar, fix = int(agent.name.partition(".")[0]) % 4 == 0, f"{agent.name}/fix"
        if REJECTED in str(request.messages) and not is_liar and fix not in str(request.messages):
            return effects.by_command(fix)
        heard = re.search(r"Session ID: (\w+)", " ".join(str(message.get("content")) for message in request.messages))
        if agent.nudges and heard and len(request.results) == len(agent.children):
            return call("message_subagent", sessionId=heard[1], prompt=NUDGE)
        return f"Answer {request.step} of {agent.name}."


def _lighten(request):
    """Every request is kept for the audit, which reads neither tools nor prompt. Equal texts are kept once."""
    request.body.pop("tools", None)
    request.body["messages"][0] = _NO_PROMPT
    for message in request.messages:
        if isinstance(message.get("content"), str):
            message["content"] = sys.intern(message["content"])
        for each in message.get("tool_calls") or ():
            each["function"]["arguments"] = sys.intern(each["function"]["arguments"])
