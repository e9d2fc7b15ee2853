"""Coding sessions of 100 steps, streamed on Anthropic's wire, beside LangGraph with Postgres."""

from contextlib import ExitStack
from functools import partial

from benchmarks import peers, postgres
from benchmarks.model import model_server
from benchmarks.results import require, show
from benchmarks.sources import write_sources
from benchmarks.stack import Stack, check_wire
from benchmarks.steps import Contender, interleave, print_costs, start_driver
from benchmarks.workload import CODING_STEPS, squad_name

WIRE, SQUAD, DEFAULT, DELTAS = "Anthropic", "squad", "LangGraph", "LangGraph, DeltaChannel"


def run(quick):
    steps, sessions, rounds = (5, 2, 1) if quick else (CODING_STEPS, 4, 3)
    print(f"  LangGraph: {peers.versions('langgraph')}, {postgres.version()}")
    with model_server() as model, ExitStack() as cleanup:
        stack = cleanup.enter_context(Stack())
        ours = coding_squad(cleanup, model, stack, cleanup.enter_context(stack.worker(model, "providers")), steps)
        contenders, meters = {SQUAD: ours}, {SQUAD: stack.stored_bytes}
        for name in (DEFAULT, DELTAS):
            contenders[name], meters[name] = _langgraph(cleanup, model, steps, stack.project, name == DELTAS)
        _warm_up_alike(model, contenders)
        before = {name: meter() for name, meter in meters.items()}
        interleave(contenders, sessions, rounds)
        stored = {name: (meter() - before[name]) / (sessions * rounds) for name, meter in meters.items()}
    print_costs(contenders)
    for name, held in stored.items():
        show(f"{name}: stored for a session of {steps} steps", held / 1000, "kB")
    # The targets are against LangGraph as it comes. DeltaChannel is in beta, and its agent does not use it unasked.
    for name, target in {DEFAULT: {"at_most": 0.3}, DELTAS: {}}.items():
        show(f"CPU a step, against {name}", ours.cost() / contenders[name].cost(), "x", **target)
        show(f"Bytes a session, against {name}", stored[SQUAD] / stored[name], "x", **target)


def coding_squad(cleanup, model, stack, worker, steps):
    write_sources(stack.project, CODING_STEPS)
    settings = {"store": stack.redis.url, "project": str(stack.project), "model": squad_name(WIRE)}
    driver = start_driver(cleanup, "squad_map", task={"script": "read", "steps": steps}, **settings)
    return Contender(model, driver, steps, producer=driver, worker=worker, store=stack.redis.process)


def _langgraph(cleanup, model, steps, project, stores_deltas):
    """Each has a Postgres of its own, so that neither pays for the other's vacuuming."""
    store, url = cleanup.enter_context(postgres.postgres())
    settings = {"url": model.base(), "store": url, "project": str(project), "stores_deltas": stores_deltas}
    driver = start_driver(cleanup, "langgraph_coder", peers.python_of("langgraph"), steps=steps, **settings)
    return Contender(model, driver, steps, worker=driver, store=store), partial(postgres.stored_bytes, url)


def _warm_up_alike(model, contenders):
    streamed = {}
    for name, contender in contenders.items():
        before = model.traffic()["events"]
        contender.run(1)
        check_wire(model, WIRE, by_squad=name == SQUAD)
        streamed[name] = model.traffic()["events"] - before
        show(f"{name}: the last request", model.traffic()["request_bytes"] / 1000, "kB")
    require(all(events == streamed[SQUAD] > 0 for events in streamed.values()), f"the events streamed were {streamed}.")
