"""A contender's side of `steps`: it reads a number of turns, runs them, and prints "done"."""

import asyncio
import gc
import json
import sys

from benchmarks.workload import ANSWER, CONCURRENCY


def settings():
    return json.loads(sys.argv[1])


def orders():
    """The first is the warm-up, after which the garbage collector is tuned as on a squad worker."""
    for number, line in enumerate(sys.stdin):
        yield int(line)
        if number == 0:
            gc.collect()
            gc.freeze()
            gc.set_threshold(50_000, 20, 20)
        print("done", flush=True)


async def serve(turn):
    async def take_turns(remaining):
        for _ in remaining:
            if (answer := await turn()) != ANSWER:
                raise RuntimeError(f"A turn answered {answer!r}.")

    source = orders()
    while count := await asyncio.to_thread(next, source, 0):
        remaining = iter(range(count))
        await asyncio.gather(*(take_turns(remaining) for _ in range(CONCURRENCY)))
