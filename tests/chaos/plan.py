"""The seeded jobs, and the model that plays their agents. A session's task is its name, such as `7.0.2`."""

import asyncio
import random
import re
from dataclasses import dataclass

from squad.testing import call
from tests.chaos import forks, races

EFFECTS = "effects.log"
REJECTED = "[From squad] Your answer was not accepted."
NUDGE = "One more thing, from your parent."
_MOVES = [
    (),
    (),
    ("message", "message"),
    ("wait", "message"),
    ("message", "wait", "message"),
    ("cancel", "wait", "message"),
]


@dataclass(frozen=True)
class Agent:
    name: str
    steps: tuple
    """The tool calls of each reply that comes before its first answer."""
    children: tuple = ()
    nudges: bool = False
    """Whether it sends a follow-up to the first child that it hears from."""

    @property
    def preset(self):
        return "lead" if self.children else "anvil"

    def tree(self):
        return [self, *(agent for child in self.children for agent in child.tree())]


@dataclass(frozen=True)
class Job:
    root: Agent
    moves: tuple
    """What its producer does next, as (pause in seconds, "message" | "wait" | "cancel")."""

    @property
    def is_cancelled(self):
        return any(move == "cancel" for _, move in self.moves)

    @property
    def asks(self):
        """Whether each of its commands needs approval."""
        return int(self.root.name) % 3 == 0

    @property
    def fix(self):
        """The side effect without which its check fails. A lead's check needs none."""
        return f"{self.root.name}/fix" if self.check and not self.root.children else None

    @property
    def check(self):
        """It is slow, so that faults land in it."""
        if int(self.root.name) % 3 != 1:
            return None
        return "sleep 0.3" if self.root.children else f"sleep 0.3; grep -qx {self.root.name}/fix {EFFECTS}"

    @property
    def certain(self):
        """The agents that must come to exist. A cancel may come before the children do."""
        return [self.root] if self.is_cancelled else self.root.tree()


def plan_jobs(seed, sessions):
    chance, jobs = random.Random(seed), []
    while sessions > 0:
        root = _agent(chance, str(len(jobs)), depth=chance.choice([0, 0, 0, 1, 2]))
        moves = chance.choice(_MOVES)
        jobs.append(Job(root, tuple((chance.uniform(0, 1), move) for move in moves)))
        sessions -= len(jobs[-1].certain)
    return jobs


def _agent(chance, name, depth):
    if depth == 0:
        steps = [
            [
                call("run_command", command=f"echo {name}/{step}/{n} >> {EFFECTS}; sleep {chance.uniform(0, 0.3):.2f}")
                for n in range(chance.choice([1, 1, 2]))
            ]
            for step in range(chance.randint(1, 2))
        ]
        return Agent(name, tuple(steps))
    children = tuple(_agent(chance, f"{name}.{n}", chance.randrange(depth)) for n in range(chance.randint(2, 3)))
    starts = [call("start_subagent", task=child.name, label=child.name, preset=child.preset) for child in children]
    return Agent(name, (starts,), children, nudges=chance.random() < 0.5)


class Script:
    """Its answers depend only on the transcript, so a step that is asked twice names the same side effects."""

    def __init__(self, seed, jobs):
        self._seed = seed
        self._agents = {agent.name: agent for job in jobs for agent in job.root.tree()}
        self.in_flight = set()

    async def __call__(self, request):
        self.in_flight.add(request)
        try:
            await asyncio.sleep(random.Random(f"{self._seed} {request.task} {request.step}").uniform(0.05, 0.6))
        finally:
            self.in_flight.discard(request)
        if request.task.startswith("race"):
            return races.answer(request)
        if request.task.startswith("fork"):
            return forks.answer(request)
        return self._answer(self._agents[request.task], request)

    def _answer(self, agent, request):
        if request.step < len(agent.steps):
            return agent.steps[request.step]
        is_liar, fix = int(agent.name.partition(".")[0]) % 4 == 0, f"echo {agent.name}/fix >> {EFFECTS}"
        if REJECTED in str(request.messages) and not is_liar and fix not in str(request.messages):
            return call("run_command", command=fix)
        heard = re.search(r"Session ID: (\w+)", " ".join(str(message.get("content")) for message in request.messages))
        if agent.nudges and heard and len(request.results) == len(agent.children):
            return call("message_subagent", sessionId=heard[1], prompt=NUDGE)
        return f"Answer {request.step} of {agent.name}."
