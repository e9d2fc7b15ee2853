"""What a page of sessions costs when the store holds a hundred times as many."""

import asyncio
import time
from functools import partial

from benchmarks import growths
from benchmarks.model import model_server
from benchmarks.results import require, show
from benchmarks.scale import read_costs
from benchmarks.stack import Stack
from squad.core.queries import SessionQuery
from squad.store.address import Address
from squad.store.listing import fingerprint
from squad.store.store import Store

_PAGE = 20
_RARE = {"label": "rare", "metadata": '{"ticket": 7}', "status": "failed", "finish_reason": "error"}


def run(quick):
    sizes = (100, 200) if quick else (1000, 100_000)
    with model_server() as model, Stack("--appendonly", "no") as small, Stack("--appendonly", "no") as large:
        _fill(small, model, sizes[0])
        _fill(large, model, sizes[1])
        before, after = asyncio.run(read_costs([small, large], _pages, 10 if quick else 300))
        scan = asyncio.run(_scan_fingerprints(large))
    print(f"  {sizes[1]:,} sessions against {sizes[0]:,}")
    for cost in before:
        detail = f"({after[cost]:,.0f} against {before[cost]:,.0f})"
        show(f"  {cost}", after[cost] / before[cost], "x", at_most=1.2, detail=detail)
    show(f"a filter that matches none of {sizes[1]:,} fingerprints of ten keys", scan, "s")


def _fill(stack, model, size):
    """One page's worth of the sessions, spread evenly among the rest, have the rare values."""
    client = stack.redis.client
    with stack.worker(model, "lean"):
        [original] = stack.run(model, 1)
    growths.clone(stack, original, size)
    clones = [id for id in client.zrange("squad:recent", 0, -1) if id.decode() != original.id]
    for id in clones[:: size // _PAGE]:
        client.hset(b"squad:session:" + id, mapping=_RARE)
    memory, began = client.info("memory")["used_memory"], time.monotonic()
    asyncio.run(growths.index_clones(stack))
    show(f"migrating {size:,} sessions, with no append-only file", time.monotonic() - began, "s")
    show("  memory that it added, for each", (client.info("memory")["used_memory"] - memory) / size, "B")


async def _pages(stack, store):
    deep = stack.redis.client.zrange("squad:index:roots", 2 * _PAGE, 2 * _PAGE)[0].decode()
    queries = {
        "the first page": {},
        "a page near the end": {"cursor": deep},
        "a rare status": {"status": "failed"},
        "rare metadata": {"metadata": {"ticket": 7}},
        "a rare label and two common values": {"label": "rare", "preset": "bench", "roots": True},
    }
    pages = {name: partial(store.sessions.find, SessionQuery(**query)) for name, query in queries.items()}
    for name, page in pages.items():
        require(len((await page()).reports) == _PAGE, f"{name} is not a full page.")
    return pages


async def _scan_fingerprints(stack):
    """As if every session had been archived."""
    client = stack.redis.client
    places = [place.decode() for place in client.zrange("squad:index:roots", 0, -1)]
    members = [place + fingerprint({f"column {n}": place for n in range(10)}) for place in places]
    client.zadd("squad:fingerprints", dict.fromkeys(members, 0))
    store = Store(Address.parse(stack.redis.url), patience=30)
    try:
        began = time.monotonic()
        require(not (await store.sessions.find(SessionQuery(metadata={"column 0": "none"}))).reports, "one matched.")
        return time.monotonic() - began
    finally:
        await store.close()
