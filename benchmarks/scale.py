"""What grows when the store holds ten times as much."""

import asyncio
from collections import defaultdict
from itertools import product
from statistics import median

from benchmarks import growths
from benchmarks.model import model_server
from benchmarks.results import show
from benchmarks.stack import ROUTES, Stack, check_route
from squad.core.queries import SessionQuery
from squad.store.address import Address
from squad.store.store import Store

GROWTHS = {
    "stored": (growths.stored, "sessions stored", 10_000, 100),
    "queued": (growths.queued, "sessions queued", 1000, 50),
    "waiting": (growths.waiting, "parents waiting", 1000, 10),
    "transcript": (growths.transcript, "steps in a transcript", 100, 6),
}
# A rewrite would shrink the file whose growth is measured.
_NO_REWRITE = ("--auto-aof-rewrite-percentage", "0")


def run(quick, names=GROWTHS):
    for name, route in product(names, ROUTES):
        grow, what, full_size, quick_size = GROWTHS[name]
        size = quick_size if quick else full_size
        with model_server() as model, Stack(*_NO_REWRITE) as small, Stack(*_NO_REWRITE) as large:
            traffic = grow(small, model, size, route), grow(large, model, 10 * size, route)
            check_route(model, route)
            reads = asyncio.run(read_costs([small, large], _operations, 10 if quick else 1000))
        print(f"  {route}: {10 * size:,} {what} against {size:,}")
        before, after = traffic[0] | reads[0], traffic[1] | reads[1]
        for cost in before:
            detail = f"({after[cost]:,.1f} against {before[cost]:,.1f})"
            show(f"  {cost}", after[cost] / before[cost], "x", at_most=1.2, detail=detail)


async def read_costs(stacks, operations_on, rounds):
    """With no worker, so that no other script runs. A sweep has no public call."""
    stores = [Store(Address.parse(stack.redis.url), patience=5) for stack in stacks]
    operations = {stack: await operations_on(stack, store) for stack, store in zip(stacks, stores, strict=True)}
    samples = {stack: defaultdict(list) for stack in stacks}
    for name, number in product(operations[stacks[0]], range(rounds)):
        # The machine's speed drifts by more than the target allows, so the stores take turns at every call.
        for stack in stacks[:: -1 if number % 2 else 1]:
            microseconds = await _microseconds(stack.redis.client, operations[stack][name])
            samples[stack][f"microseconds in Redis for {name}"].append(microseconds)
    for store in stores:
        await store.close()
    return [{cost: median(times) for cost, times in samples[stack].items()} for stack in stacks]


async def _operations(stack, store):
    [newest] = (await store.sessions.find(SessionQuery(limit=1))).reports
    agent = stack.squad.subagent(newest.id)
    return {
        "get": lambda: asyncio.to_thread(agent.get),
        "ls": lambda: store.sessions.find(SessionQuery()),
        "a sweep": lambda: store.fleet.sweep(lease_seconds=10),
    }


async def _microseconds(client, operation):
    client.config_resetstat()
    await operation()
    return client.info("commandstats")["cmdstat_evalsha"]["usec"]
