"""Four ways for a store to grow. Each grows one to `size`, and returns the traffic of a step on `route`."""

import asyncio
from contextlib import contextmanager
from pathlib import Path

from benchmarks import workload
from benchmarks.enqueue import fill_queue
from benchmarks.results import require
from squad.store.address import Address
from squad.store.migration import migrate
from squad.store.store import Store
from tests.harness import until

_SESSIONS_IN_A_CONVERSATION = 100


def stored(stack, model, size, route):
    with stack.worker(model, route):
        [original] = stack.run(model, 1)
        clone(stack, original, size)
        asyncio.run(index_clones(stack))
        with _traffic(stack, model) as traffic:
            stack.run(model, min(size // 10, 100))
    return traffic


def queued(stack, model, size, route):
    """The steps are those of the turns that a worker takes from the head of the queue."""

    def wait_for(turns):
        goal = model.counters()["finals"] + turns
        until(lambda: model.counters()["finals"] >= goal, timeout=300)

    turns = min(size // 10, 100)
    fill_queue(stack, size + turns)
    with stack.worker(model, route, concurrency=4):
        wait_for(turns // 5)
        with _traffic(stack, model) as traffic:
            wait_for(turns)
    return traffic


def waiting(stack, model, size, route):
    """Each parent waits for a child on a queue that no worker serves."""
    with stack.worker(model, "lean"):
        parents = [stack.squad.start("parent stranded", preset="parent") for _ in range(size)]
        for parent in parents:
            until(lambda parent=parent: parent.get().status == "waiting", timeout=120)
    with stack.worker(model, route):
        stack.warm_up(model, route, 4)
        with _traffic(stack, model) as traffic:
            stack.run(model, min(size // 10, 100))
    return traffic


def transcript(stack, model, size, route):
    """The steps are those of follow-ups, so that taking up a long session counts too."""
    follow_ups = 4
    with stack.worker(model, route):
        [report] = stack.run(model, 1, steps=size)
        agent = stack.squad.subagent(report.id)
        with model.expecting(follow_ups), _traffic(stack, model) as traffic:
            for _ in range(follow_ups):
                agent.message(workload.task())
                agent.wait(60)
    return traffic


@contextmanager
def _traffic(stack, model):
    """Commands inside scripts count, and so do the sweeps and heartbeats of that time."""

    def totals():
        info = stack.redis.client.info("all")
        return model.counters()["calls"], {
            "Redis commands a step": sum(value["calls"] for name, value in info.items() if name.startswith("cmdstat_")),
            "bytes written a step": info["aof_current_size"],
        }

    traffic, (calls_before, before) = {}, totals()
    yield traffic
    calls, after = totals()
    traffic |= {name: (after[name] - before[name]) / (calls - calls_before) for name in after}


async def index_clones(stack):
    store = Store(Address.parse(stack.redis.url), patience=5)
    await migrate(store.connection)
    await store.close()


def clone(stack, original, count):
    client = stack.redis.client
    keys = [name for name in stack.redis.all_keys() if name.endswith((original.id, original.conversation))]
    copy_into = client.register_script(Path(__file__).with_name("clone.lua").read_text())
    for number in range(count // _SESSIONS_IN_A_CONVERSATION):
        copy_into(keys, [original.id, original.conversation, f"clones-{number}", _SESSIONS_IN_A_CONVERSATION])
    require(client.zcard("squad:recent") == count + 1, "the store does not hold every clone.")
    copy = stack.squad.subagent(client.lindex("squad:members:clones-0", 0).decode())
    is_whole = copy.get().text == original.text and len(copy.transcript()) == 2 * workload.STEPS
    require(is_whole, "clone.lua no longer matches the store's keys.")
