"""The faults. Each waits for model calls to be in flight, so that it lands on running work."""

import asyncio
import signal
import time
from collections import defaultdict
from contextlib import ExitStack
from itertools import cycle
from typing import NamedTuple

from tests.harness.refusals import REFUSALS

WORKERS = 3
_SLOTS = 32
_PATIENCE_SECONDS = 20


class Fault(NamedTuple):
    kind: str
    interrupted: list
    """The model calls that were in flight on its victims."""
    since: float
    """When a worker was struck, or when Redis was back."""


def worker_of(request):
    return request.headers.get("x-api-key") or request.headers["Authorization"].removeprefix("Bearer ")


async def soon(condition, seconds):
    """What `condition` returns once that is true, or when the time is up."""
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        await asyncio.sleep(0.02)
    return result


class Faults:
    def __init__(self, fleet, script, lease, chance):
        self._fleet, self._script, self._lease, self._chance = fleet, script, lease, chance
        self._workers = {}
        self._refusals = cycle(REFUSALS)
        self.done = []

    async def add_worker(self):
        # Each has a key of its own, by which the model server's log tells them apart.
        key = f"sk-chaos-worker-{len(self._fleet.workers)}"
        keys = {"OPENAI_API_KEY": key, "ANTHROPIC_API_KEY": key}
        self._workers[key] = await asyncio.to_thread(self._fleet.worker, _SLOTS, **keys)

    def crashed(self):
        """The logs of workers that died without being killed."""
        return [worker.log for worker in self._workers.values() if not worker.is_alive]

    async def kill(self):
        if key := await self._victim():
            self._workers.pop(key).signal(signal.SIGKILL)
            fault = self._note("kill", self._in_flight(key))
            await self.add_worker()
            await self._taken_over(fault)

    async def freeze(self):
        if key := await self._victim():
            self._workers[key].signal(signal.SIGSTOP)
            fault = self._note("freeze", self._in_flight(key))
            await asyncio.sleep(self._lease)
            # It wakes while its successors are at work, when it can do the most harm.
            await self._taken_over(fault)
            await asyncio.sleep(self._chance.uniform(0, 0.3))
            self._workers[key].signal(signal.SIGCONT)

    async def restart(self):
        if await self._victim():
            interrupted = self._in_flight(*self._workers)
            self._fleet.redis.kill()
            await asyncio.sleep(self._chance.uniform(0.1, 1.5) * self._lease)
            await asyncio.to_thread(self._fleet.redis.start)
            self._note("restart", interrupted)

    async def refusal(self):
        """Redis answers with each of its passing errors in turn, and forgets its scripts."""
        if await self._victim():
            interrupted = self._in_flight(*self._workers)
            with ExitStack() as refusing:
                self._fleet.redis.client.script_flush()
                await asyncio.to_thread(refusing.enter_context, next(self._refusals)(self._fleet.redis))
                await asyncio.sleep(self._chance.uniform(0.3, 1.5) * self._lease)
            self._note("refusal", interrupted)

    def _note(self, kind, interrupted):
        self.done.append(Fault(kind, interrupted, time.time()))
        return self.done[-1]

    def _in_flight(self, *keys):
        return [request for request in self._script.in_flight.copy() if worker_of(request) in keys]

    async def _victim(self):
        def busiest():
            key = max(self._workers, key=lambda key: len(self._in_flight(key)))
            return key if self._in_flight(key) else None

        return await soon(busiest, _PATIENCE_SECONDS)

    async def _taken_over(self, fault):
        await soon(lambda: recoveries([fault], self._fleet.model.requests[-200:]), self._lease + 2)


def recoveries(faults, requests):
    """For each interrupted model call, the seconds until its session's next one.

    After a worker's fault, that is the same step from another worker. After Redis's it is the following step, which
    includes the tools in between; answers are left out, since what follows them waits for a message.
    """
    by_task, seconds = defaultdict(list), []
    for request in requests:
        by_task[request.task].append(request)
    for fault in faults:
        for lost in fault.interrupted:
            later = [request for request in by_task[lost.task] if request.at > fault.since]
            if resumed := next((request for request in later if _resumes(fault, lost, request)), None):
                seconds.append(resumed.at - fault.since)
    return seconds


def _resumes(fault, lost, request):
    if fault.kind in ("kill", "freeze"):
        return request.step == lost.step and worker_of(request) != worker_of(lost)
    following = request.messages[len(lost.messages) :]
    return request.step == lost.step or (request.step == lost.step + 1 and bool(following[0].get("tool_calls")))
