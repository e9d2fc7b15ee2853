"""How soon an idle fleet reacts. The model server's clock gives one end of each interval, or both."""

import time

from benchmarks.model import model_server
from benchmarks.results import percentile, require, show
from benchmarks.stack import ROUTES, Stack

_WARM_UP = 3
# Lets the worker finish with one sample, so that the next finds it idle.
_REST_SECONDS = 0.015


def run(quick):
    count = 3 if quick else 200
    for route in ROUTES:
        with model_server() as model, Stack() as stack, stack.worker(model, route):
            stack.warm_up(model, route, 4)
            starts, steers = zip(*_sample(_outside_parent, stack.squad, model, count), strict=True)
            wakings = _sample(_agent_parent, stack.squad, model, count // 2)
        _report(f"{route}: start() to the model's request", starts, {"under": 15}, {"under": 50})
        _report(f"{route}: child's reply to an outside parent's steer", steers, {"under": 10}, {})
        # This goes on past the steer, through a wake-up and a claim, so the steer's target is not its own.
        _report(f"{route}: child's reply to an agent parent's next request", wakings, {}, {})


def _sample(measure, squad, model, count):
    samples = []
    for _ in range(_WARM_UP + count):
        time.sleep(_REST_SECONDS)
        samples.append(measure(squad, model))
    return samples[_WARM_UP:]


def _outside_parent(squad, model):
    began = time.monotonic()
    child = squad.start("child", preset="bench")
    [(steered, report)] = [(time.monotonic(), steer.report) for steer in squad.steers(timeout=60)]
    require(report.id == child.id and report.status == "completed", f"a child failed: {report.error}")
    asked, answered = model.moments()
    return asked["child"] - began, steered - answered["child"]


def _agent_parent(squad, model):
    began = time.monotonic()
    report = squad.start("parent", preset="parent", notify_parent=False).wait(60)
    asked, answered = model.moments()
    # A steer begins with this word.
    woken = asked.get("Sub-agent", 0)
    require(began < answered["child"] < woken, f"a parent never heard from its child: {report.error}")
    return woken - answered["child"]


def _report(what, seconds, median_target, tail_target):
    show(f"{what}, p50", percentile(seconds, 50) * 1000, "ms", **median_target)
    show(f"{what}, p99", percentile(seconds, 99) * 1000, "ms", detail=f"(n={len(seconds)})", **tail_target)
