"""What squad costs on the wires of Anthropic, OpenAI and Gemini, beside LangGraph on the same ones."""

from contextlib import ExitStack

from benchmarks import peers, postgres
from benchmarks.model import model_server
from benchmarks.results import show
from benchmarks.stack import Stack, check_wire
from benchmarks.steps import Contender, interleave, print_costs, start_driver
from benchmarks.workload import CONCURRENCY, PROVIDERS_MODELS, squad_name

WATCHED = "Anthropic, watched"
ROWS = {wire: wire for wire in PROVIDERS_MODELS} | {WATCHED: "Anthropic"}


def run(quick, with_peers=True):
    warm_up, turns, rounds = (2, 8, 1) if quick else (8, CONCURRENCY, 3)
    with model_server() as model, ExitStack() as cleanup:
        contenders = dict(_squads(cleanup, model, warm_up))
        if with_peers:
            contenders |= _langgraphs(cleanup, model, warm_up)
        interleave(contenders, turns, rounds)
    print_costs(contenders)
    ours = {row: contenders[f"squad, {row}"].cost() for row in ROWS}
    for row, wire in ROWS.items():
        if with_peers:
            target = {"at_most": 0.5} if wire == "Anthropic" else {}
            show(f"{row}: against LangGraph", ours[row] / contenders[f"LangGraph, {row}"].cost(), "x", **target)
        if wire != "Anthropic":
            show(f"{row}: against squad on Anthropic's wire", ours[row] / ours["Anthropic"], "x", at_most=1.3)


def _squads(cleanup, model, warm_up):
    stack = cleanup.enter_context(Stack())
    worker = cleanup.enter_context(stack.worker(model, "providers"))
    for row, wire in ROWS.items():
        module = "squad_watch" if row == WATCHED else "squad_map"
        settings = {"store": stack.redis.url, "project": str(stack.project), "model": squad_name(wire)}
        driver = start_driver(cleanup, module, **settings)
        contender = Contender(model, driver, producer=driver, worker=worker, store=stack.redis.process)
        contender.run(warm_up)
        check_wire(model, wire)
        yield f"squad, {row}", contender


def _langgraphs(cleanup, model, warm_up):
    store, url = cleanup.enter_context(postgres.postgres())
    print(f"  LangGraph: {peers.versions('langgraph')}, {postgres.version()}")
    for row, wire in ROWS.items():
        settings = {"url": model.base(), "store": url, "wire": wire, "is_watched": row == WATCHED}
        driver = start_driver(cleanup, "langgraph", peers.python_of("langgraph"), **settings)
        contender = Contender(model, driver, worker=driver, store=store)
        contender.run(warm_up)
        check_wire(model, wire, by_squad=False)
        yield f"LangGraph, {row}", contender
