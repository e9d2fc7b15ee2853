"""The worker's CPU for a step late in a long session, against the same step in a short one, on Anthropic's wire."""

import time

from benchmarks.model import model_server
from benchmarks.processes import cpu_seconds
from benchmarks.results import require, show, show_median
from benchmarks.stack import Stack, check_wire
from benchmarks.workload import ANSWER, PAGE_BYTES, squad_name

_TRANSCRIPT_BYTES = 2_000_000
_POLL_SECONDS = 0.05


def run(quick):
    pages, steps, rounds = (3, 30, 1) if quick else (_TRANSCRIPT_BYTES // PAGE_BYTES, 100, 3)
    with model_server() as model, Stack() as stack, stack.worker(model, "providers") as worker:
        _cost(model, stack, worker, 1, 30)
        check_wire(model, "Anthropic")
        costs = [[_cost(model, stack, worker, each, steps) for each in (0, pages)] for _ in range(rounds)]
        megabytes = model.traffic()["request_bytes"] / 1e6
    short, long = zip(*costs, strict=True)
    short = show_median("Worker CPU a step, one session at a time, with a short transcript", short, "ms")
    long = show_median(f"The same with a request of {megabytes:.1f} MB", long, "ms")
    show("What the length adds", long - short, "ms")
    show("The long against the short", long / short, "x", at_most=2)


def _cost(model, stack, worker, pages, steps):
    """In milliseconds, over the small steps that follow `pages` large ones."""
    first, total = model.counters()["calls"], pages + steps

    def sample_after(calls):
        while (done := model.counters()["calls"] - first) < calls:
            require(not agent.get().settled, "the session ended early.")
            time.sleep(_POLL_SECONDS)
        return done, cpu_seconds(worker)

    with model.expecting(1, total):
        options = {"preset": "reader", "model": squad_name("Anthropic"), "max_iterations": total}
        agent = stack.squad.start(f"steps {total} {pages}", **options)
        calls, seconds = sample_after(pages + 1)
        report = agent.wait()
        spent = cpu_seconds(worker) - seconds
    require(report.text == ANSWER and calls < total, f"the session ended as {report.status}: {report.error}")
    return spent * 1000 / (total - calls)
