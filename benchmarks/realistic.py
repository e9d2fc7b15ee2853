"""Coding sessions of 100 steps, streamed on Anthropic's wire: beside LangGraph, and as the basis of docs/sizing.md."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

from benchmarks import peers, postgres
from benchmarks.model import model_server
from benchmarks.processes import own_megabytes
from benchmarks.results import require, show
from benchmarks.sources import sources
from benchmarks.stack import Stack, check_wire
from benchmarks.steps import ROLES, Contender, interleave, print_costs, start_driver
from benchmarks.workload import CODING_STEPS, CONCURRENCY, squad_name
from tests.harness import until

WIRE, SQUAD, DEFAULT, DELTAS = "Anthropic", "squad", "LangGraph", "LangGraph, DeltaChannel"
_QUICK_STEPS = 5


def run(quick):
    compare(quick)
    size(quick)


def compare(quick):
    steps, sessions, rounds = (_QUICK_STEPS, 2, 1) if quick else (CODING_STEPS, 4, 3)
    print(f"  LangGraph: {peers.versions('langgraph')}, {postgres.version()}")
    with model_server() as model, ExitStack() as cleanup:
        stack, _, ours = _squad(cleanup, model, steps)
        contenders, meters = {SQUAD: ours}, {SQUAD: partial(_redis_bytes, stack)}
        for name in (DEFAULT, DELTAS):
            contenders[name], meters[name] = _langgraph(cleanup, model, steps, stack.project, name == DELTAS)
        _warm_up_alike(model, contenders)
        before = {name: meter() for name, meter in meters.items()}
        interleave(contenders, sessions, rounds)
        stored = {name: (meter() - before[name]) / (sessions * rounds) for name, meter in meters.items()}
    print_costs(contenders)
    for name, held in stored.items():
        show(f"{name}: stored for a session of {steps} steps", held / 1000, "kB")
    for name, target in {DEFAULT: {"at_most": 0.3}, DELTAS: {}}.items():
        show(f"CPU a step, against {name}", ours.cost() / contenders[name].cost(), "x", **target)
        show(f"Bytes a session, against {name}", stored[SQUAD] / stored[name], "x", **target)


def size(quick):
    steps, sessions = (_QUICK_STEPS, 2) if quick else (CODING_STEPS, CONCURRENCY)
    with model_server() as model, ExitStack() as cleanup:
        stack, worker, ours = _squad(cleanup, model, steps)
        ours.run(1)
        stored, idle, sent = _redis_bytes(stack), own_megabytes(worker), _traffic(stack, model)
        with _at_last_step(model, ours, sessions):
            running, busy = _redis_bytes(stack), own_megabytes(worker)
        settled = _redis_bytes(stack)
        sent = {what: total - sent[what] for what, total in _traffic(stack, model).items()}
        transcript = _transcript_bytes(stack)
    print(f"  squad alone: {sessions} sessions of {steps} steps at once, on one worker")
    for role in ROLES:
        show(f"CPU a step, {role}", ours.cost(role), "ms", detail=f"({_filling_a_core(ours.cost(role))})")
    show("A session's transcript, as JSON", transcript / 1000, "kB")
    show("Redis's memory for a running session, at its last step", (running - stored) / sessions / 1000, "kB")
    show("Redis's memory for a settled session", (settled - stored) / sessions / 1000, "kB")
    show("The worker's memory for a running session, at its last step", (busy - idle) / sessions, "MB")
    show("The worker's memory when idle", idle, "MB")
    for what, total in sent.items():
        show(f"{what}, a step", total / (sessions * steps) / 1000, "kB")


def _squad(cleanup, model, steps):
    # A rewrite would shrink the file while its growth is measured.
    stack = cleanup.enter_context(Stack("--auto-aof-rewrite-percentage", "0"))
    for path, text in sources(CODING_STEPS).items():
        (stack.project / path).parent.mkdir(parents=True, exist_ok=True)
        (stack.project / path).write_text(text)
    worker = cleanup.enter_context(stack.worker(model, "providers"))
    settings = {"store": stack.redis.url, "project": str(stack.project), "model": squad_name(WIRE)}
    driver = start_driver(cleanup, "squad_map", task={"script": "read", "steps": steps}, **settings)
    return stack, worker, Contender(model, driver, steps, producer=driver, worker=worker, store=stack.redis.process)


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


@contextmanager
def _at_last_step(model, contender, sessions):
    """Measures a round, which stands still inside the block: every session is waiting for its answer."""
    finals = model.counters()["finals"] + sessions
    with ThreadPoolExecutor(1) as thread, model.holding_answers():
        measured = thread.submit(contender.measure, sessions)
        until(lambda: measured.done() or model.counters()["finals"] == finals, timeout=240)
        yield
    measured.result()


def _redis_bytes(stack):
    """With every index and the allocator's rounding, without the buffers of clients and of the file."""
    info = stack.redis.client.info("memory")
    return info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]


def _traffic(stack, model):
    info = stack.redis.client.info()
    return {
        "Appended to Redis's file": info["aof_current_size"],
        "Sent to Redis": info["total_net_input_bytes"],
        "Sent by Redis": info["total_net_output_bytes"],
        "Sent to the model": model.traffic()["all_request_bytes"],
    }


def _transcript_bytes(stack):
    report = stack.squad.sessions(limit=1).reports[0]
    return len(
        json.dumps(stack.squad.join(report.conversation).subagent(report.id).transcript(), ensure_ascii=False).encode()
    )


def _filling_a_core(milliseconds):
    return f"{1000 / milliseconds:,.0f} steps a second fill a core" if milliseconds else "too little to measure"
