"""A thousand turns at once on one worker, with a slow model."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks.model import model_server
from benchmarks.processes import megabytes, own_megabytes
from benchmarks.results import show
from benchmarks.stack import ROUTES, Stack
from benchmarks.workload import STEPS

_SAMPLE_SECONDS = 0.25


def run(quick):
    count, delay_ms = (10, 100) if quick else (1000, 2000)
    ideal = STEPS * delay_ms / 1000
    print(f"  {count:,} turns at once, {delay_ms / 1000:g} s a call, one worker: {ideal:g} s is ideal")
    for route in ROUTES:
        with model_server() as model, Stack() as stack, stack.worker(model, route, count, delay_ms) as worker:
            stack.warm_up(model, route, 4)
            with _sampling(worker) as memory:
                began = time.monotonic()
                stack.run(model, count, concurrency=count)
                seconds = time.monotonic() - began
        in_time, in_memory = ({"at_most": 2 * ideal}, {"under": 400}) if route == "lean" else ({}, {})
        show(f"{route}: wall time", seconds, "s", **in_time)
        peak, own = max(memory)
        show(f"{route}: peak memory of the worker and its children", peak, "MB", **in_memory)
        show(f"{route}: of which the worker's own", own, "MB")


@contextmanager
def _sampling(worker):
    def sample():
        while not is_over.wait(_SAMPLE_SECONDS):
            memory.append((megabytes(worker), own_megabytes(worker)))

    memory, is_over = [(megabytes(worker), own_megabytes(worker))], threading.Event()
    with ThreadPoolExecutor(1) as thread:
        sampler = thread.submit(sample)
        try:
            yield memory
        finally:
            is_over.set()
    sampler.result()
