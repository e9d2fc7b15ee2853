"""The CPU time of a step, for squad, its peers and two floors, in interleaved rounds."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from statistics import median

from benchmarks import peers, postgres
from benchmarks.model import model_server
from benchmarks.processes import cpu_seconds, running
from benchmarks.results import require, show
from benchmarks.stack import MODEL, ROUTES, Stack, check_route
from benchmarks.workload import CONCURRENCY, STEPS

LEAN, THROUGH_LITELLM, BARE, FLOOR = "squad, lean", "squad, LiteLLM", "Bare litellm.acompletion", "Raw HTTP"
LANGGRAPH, DBOS, AGENTS = "LangGraph, Postgres", "Pydantic AI on DBOS, Postgres", "OpenAI Agents SDK"
PEERS = {LANGGRAPH: "langgraph", DBOS: "pydantic_dbos", AGENTS: "openai_agents"}
ROLES = ("producer", "worker", "store")
# Nothing may phone home, or spend CPU on trying to.
OFFLINE = {
    "LITELLM_OFFLINE_MODE": "true",
    "LITELLM_MODE": "PRODUCTION",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "DO_NOT_TRACK": "1",
}


class Contender:
    """`driver` runs turns when it is told to. `processes` are those that count, by role."""

    def __init__(self, model, driver, steps=STEPS, **processes):
        self._model, self._driver, self._steps, self._processes = model, driver, steps, processes
        self.rounds = []

    def run(self, turns):
        with self._model.expecting(turns, self._steps):
            print(turns, file=self._driver.stdin, flush=True)
            require("done\n" in self._driver.stdout, f"{self._driver.args[2]} gave no answer.")

    def measure(self, turns):
        before = {role: cpu_seconds(process) for role, process in self._processes.items()}
        self.run(turns)
        spent = {role: cpu_seconds(process) - before[role] for role, process in self._processes.items()}
        spent["sum"] = sum(spent.values())
        self.rounds.append({role: seconds * 1000 / (turns * self._steps) for role, seconds in spent.items()})

    def cost(self, role="sum"):
        return median(each[role] for each in self.rounds)

    def cell(self, role):
        costs = [each[role] for each in self.rounds if role in each]
        return f"{median(costs):.2f} ({min(costs):.2f} to {max(costs):.2f})" if costs else "-"


def run(quick, with_peers=True):
    warm_up, turns, rounds = (2, 8, 1) if quick else (2 * CONCURRENCY, 4 * CONCURRENCY, 5)
    if not (with_peers or quick):
        warm_up, turns, rounds = CONCURRENCY, 3 * CONCURRENCY, 3
    with model_server() as model, ExitStack() as cleanup:
        contenders = dict(_enter(cleanup, model, warm_up, with_peers))
        interleave(contenders, turns, rounds)
    _report(contenders)


def start_driver(cleanup, module, python=sys.executable, **settings):
    command = [python, "-m", f"benchmarks.contenders.{module}", json.dumps(settings)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return cleanup.enter_context(running(command, env=os.environ | OFFLINE, **pipes))


def interleave(contenders, turns, rounds):
    for number in range(rounds):
        for contender in list(contenders.values())[:: -1 if number % 2 else 1]:
            contender.measure(turns)
    print(f"  CPU ms a step: median (range) of {rounds} rounds of {turns} turns, {min(turns, CONCURRENCY)} at once")


def print_costs(contenders):
    columns = (*ROLES, "sum")
    rows = {"": columns} | {name: [each.cell(role) for role in columns] for name, each in contenders.items()}
    for name, cells in rows.items():
        print(f"  {name:<31}{''.join(f'{cell:<24}' for cell in cells)}".rstrip())


def _enter(cleanup, model, warm_up, with_peers):
    start = partial(start_driver, cleanup, url=model.url())

    def warmed(driver, **processes):
        contender = Contender(model, driver, **processes)
        contender.run(warm_up)
        return contender

    for name, route in zip((LEAN, THROUGH_LITELLM), ROUTES, strict=True):
        stack = cleanup.enter_context(Stack())
        worker = cleanup.enter_context(stack.worker(model, route))
        driver = start("squad_map", store=stack.redis.url, project=str(stack.project), model=MODEL)
        yield name, warmed(driver, producer=driver, worker=worker, store=stack.redis.process)
        check_route(model, route)
    # The floors send what squad sends: its whole system prompt, and the schemas of the tools that every agent has.
    opening = model.opening()["body"]
    for name, module in ((BARE, "bare_litellm"), (FLOOR, "raw_http")):
        driver = start(module, messages=opening["messages"], tools=opening["tools"])
        yield name, warmed(driver, worker=driver)
    for name, peer in PEERS.items() if with_peers else ():
        # A Postgres for each, so that one's polling is not charged to the other.
        store, url = (None, None) if name == AGENTS else cleanup.enter_context(postgres.postgres())
        driver = start(peer, peers.python_of(peer), store=url)
        print(f"  {name}: {peers.versions(peer)}{f', {postgres.version()}' if store else ''}")
        yield name, warmed(driver, worker=driver, **({"store": store} if store else {}))


def _report(contenders):
    print_costs(contenders)
    lean, through_litellm = contenders[LEAN], contenders[THROUGH_LITELLM]
    show("Lean route, worker", lean.cost("worker"), "ms", at_most=2)
    ratio = through_litellm.cost("worker") / contenders[BARE].cost()
    show("LiteLLM route, worker, against a bare acompletion", ratio, "x", at_most=1.25)
    for peer, target in {LANGGRAPH: {"at_most": 0.4}, AGENTS: {"under": 1}, DBOS: {}}.items():
        if peer in contenders:
            show(f"Lean route, sum, against {peer}", lean.cost() / contenders[peer].cost(), "x", **target)
            show(f"LiteLLM route, sum, against {peer}", through_litellm.cost() / contenders[peer].cost(), "x")
