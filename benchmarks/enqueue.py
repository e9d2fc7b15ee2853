"""How fast `map` fills a queue that no worker serves, against bare Celery with the same settings."""

import asyncio
import secrets
import time
from contextlib import nullcontext, suppress

from benchmarks import workload
from benchmarks.results import require, show, show_median
from benchmarks.stack import MODEL, Stack
from squad import AsyncSquad
from squad.store.address import Address
from squad.store.broker import TASK_NAME, celery_app, celery_settings

_LANE = "squad:celery:default:1"
_BATCH = 200


def run(quick):
    count, rounds = (100, 1) if quick else (10_000, 3)
    # Celery's rate does not depend on how many it sends.
    publishes = count // 4
    ways = {
        f"map, {count:,} sessions": lambda: count / fill_queue(stack, count),
        f"Celery, {publishes:,} send_task calls": lambda: publishes / _publish(stack, publishes, batched=False),
        f"Celery, the same in pipelines of {_BATCH}": lambda: publishes / _publish(stack, publishes, batched=True),
    }
    rates = {way: [] for way in ways}
    with Stack() as stack:
        fill_queue(stack, 10), _publish(stack, 10, batched=False)
        for _ in range(rounds):
            for way, rate in ways.items():
                stack.redis.client.flushall()
                rates[way].append(rate())
    ours, bare, pipelined = (show_median(way, samples, "/s") for way, samples in rates.items())
    show("map against bare Celery", ours / bare, "x", at_least=0.7)
    show("map against pipelined Celery", ours / pipelined, "x")


def fill_queue(stack, count):
    """Returns the seconds until the last session's message was in the queue."""
    return asyncio.run(_fill_queue(stack, count))


async def _fill_queue(stack, count):
    def tasks():
        yield from [workload.task()] * (count - 1)
        is_exhausted.set()
        yield workload.task()

    is_exhausted, depth = asyncio.Event(), stack.redis.client.llen(_LANE) + count
    async with AsyncSquad(stack.redis.url, cwd=stack.project, model=MODEL) as squad:
        began = time.monotonic()
        # With no worker, only a failure can end this.
        mapping = asyncio.ensure_future(anext(squad.map(tasks(), preset="bench", concurrency=count)))
        while not (is_exhausted.is_set() and stack.redis.client.llen(_LANE) >= depth):
            if (await asyncio.wait([mapping], timeout=0.005))[0]:
                require(False, f"a session was not queued: {mapping.result().error}")
        seconds = time.monotonic() - began
        mapping.cancel()
        with suppress(asyncio.CancelledError):
            await mapping
    return seconds


def _publish(stack, count, *, batched):
    depth = stack.redis.client.llen(_LANE) + count
    with celery_app("bare", set_as_current=False) as app:
        app.conf.update(celery_settings(Address.parse(stack.redis.url)))
        with app.connection_for_write() as connection:
            producer, began = app.amqp.Producer(connection), time.monotonic()
            for first in range(0, count, _BATCH):
                with producer.batch() if batched else nullcontext():
                    for _ in range(min(_BATCH, count - first)):
                        arguments = (secrets.token_hex(8), "default:1", 0)
                        app.send_task(TASK_NAME, arguments, priority=1, producer=producer, ignore_result=True)
            seconds = time.monotonic() - began
    require(stack.redis.client.llen(_LANE) == depth, "Celery's messages are not all in the queue.")
    return seconds
