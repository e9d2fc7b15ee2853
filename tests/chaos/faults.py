"""The faults. Each waits for work to land on, and returns a `Fault` only if it did."""

import asyncio
import signal
import time
from collections import defaultdict
from contextlib import ExitStack, suppress
from typing import NamedTuple

import psutil
from redis import RedisError

from tests.chaos.network import LOSSES
from tests.chaos.waiting import soon
from tests.harness.refusals import REFUSALS

KINDS = {
    "kills": "SIGKILLs of a worker",
    "freezes": "SIGSTOPs of a worker, past its lease",
    "restarts": "SIGKILLs of Redis, which restarts from its file",
    "refusals": "spells of errors from Redis, of nine kinds",
    "supervised_kills": "SIGKILLs of a supervisor's worker, or every fourth time of the supervisor",
    "server_kills": "SIGKILLs of `squad serve`, with requests open",
    "archiving_kills": "SIGKILLs of a worker that is writing a tree to the archive",
    "archive_outages": "spells without the archive",
    "long_cuts": "losses of a worker's link for longer than a lease, of three kinds",
    "short_cuts": "losses of a worker's link for less than a lease, of three kinds",
}
"""Each is a method of `Faults`."""
_OF_A_WORKER = ("kills", "freezes", "supervised_kills", "archiving_kills", "long_cuts")
_PATIENCE_SECONDS = 10


class Fault(NamedTuple):
    interrupted: list
    """The model calls that were in flight on its victims."""
    since: float
    """When a worker was lost, or else when the fault was over."""
    way: str = ""
    """For a kind that has several."""


def worker_of(request):
    return request.headers.get("x-api-key") or request.headers["Authorization"].removeprefix("Bearer ")


class Faults:
    def __init__(self, fleet, crew, archive, server, lease, chance):
        self._fleet, self._crew, self._archive, self._server = fleet, crew, archive, server
        self._lease, self._chance = lease, chance
        self.landed = defaultdict(list)

    async def strike(self, kind):
        """Returns whether it landed."""
        if fault := await getattr(self, kind)():
            self.landed[kind].append(fault)
        return bool(fault)

    async def kills(self):
        return await self._kill(post) if (post := await self._victim(self._crew.single)) else None

    async def freezes(self):
        if not (post := await self._victim(self._crew.single)):
            return None
        post.worker.signal(signal.SIGSTOP)
        fault = self._on(post)
        await asyncio.sleep(self._lease)
        # It wakes while its successors are at work, when it can do the most harm.
        await self._taken_over(fault)
        await asyncio.sleep(self._chance.uniform(0, 0.3))
        post.worker.signal(signal.SIGCONT)
        return fault

    async def restarts(self):
        if not await self._victim(self._crew.posts):
            return None
        interrupted = self._in_flight(*self._crew.posts)
        self._fleet.redis.kill()
        await self._for_leases(0.1, 1.5)
        await asyncio.to_thread(self._fleet.redis.start)
        return _over(interrupted)

    async def refusals(self):
        """Redis answers with each of its passing errors in turn, and forgets its scripts."""
        if not await self._victim(self._crew.posts):
            return None
        interrupted, refusal = self._in_flight(*self._crew.posts), self._next_way("refusals", list(REFUSALS))
        with ExitStack() as refusing:
            self._fleet.redis.client.script_flush()
            await asyncio.to_thread(refusing.enter_context, refusal(self._fleet.redis))
            await self._for_leases(0.3, 1.5)
        return _over(interrupted, refusal.__name__)

    async def supervised_kills(self):
        if not (post := await self._victim(self._crew.supervised)):
            return None
        if (way := self._next_way("supervised_kills", ["of a worker"] * 3 + ["of the supervisor"])) != "of a worker":
            return await self._kill(post, way)
        # Its workers share a key, so only a call's broken connection shows whose it was. The older has more work.
        calls, since = self._in_flight(post), time.time()
        min(post.children(), key=psutil.Process.create_time).kill()
        post.children_killed += 1
        await self._for_leases(1, 1)
        interrupted = [request for request in calls if request.aborted]
        return Fault(interrupted, since, way) if interrupted else None

    async def server_kills(self):
        answered, cut_short = self._server.answered, self._server.cut_short
        await soon(lambda: self._server.answered > answered, _PATIENCE_SECONDS)
        self._server.process.signal(signal.SIGKILL)
        await self._for_leases(0.1, 0.5)
        await self._server.start()
        return Fault([], time.time()) if self._server.cut_short > cut_short else None

    async def archiving_kills(self):
        """The victim is stopped first, to be sure that it dies with an object open and the tree still in Redis."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while time.monotonic() < deadline:
            for post in self._crew.single:
                if self._archive.trees_in_hand(post.worker.pid):
                    post.worker.signal(signal.SIGSTOP)
                    await asyncio.sleep(0.02)
                    with suppress(RedisError):
                        for root in self._archive.trees_in_hand(post.worker.pid):
                            if await self._archive.is_on_its_way(root):
                                return await self._kill(post) or Fault([], time.time())
                    post.worker.signal(signal.SIGCONT)
            await asyncio.sleep(0.002)
        return None

    async def archive_outages(self):
        """It has landed if the workers noticed, and went on calling the model."""
        with self._archive.unreachable():
            calls = len(self._fleet.model.requests)
            await self._for_leases(1.5, 3)
            has_landed = await self._archive.problem() and len(self._fleet.model.requests) > calls
        return Fault([], time.time()) if has_landed else None

    async def long_cuts(self):
        if not (post := await self._victim(self._crew.linked)):
            return None
        with (loss := self._next_way("long_cuts", LOSSES))(post.namespace):
            fault = self._on(post, loss.__name__)
            await self._for_leases(1.2, 3)
        return fault

    async def short_cuts(self):
        if not (post := await self._victim(self._crew.linked)):
            return None
        with (loss := self._next_way("short_cuts", LOSSES))(post.namespace):
            interrupted = self._in_flight(post)
            await self._for_leases(0.1, 0.6)
        return _over(interrupted, loss.__name__)

    def _next_way(self, kind, ways):
        """Each is tried until it lands, so that none is left out."""
        return ways[len(self.landed[kind]) % len(ways)]

    async def _kill(self, post, way=""):
        post.worker.signal(signal.SIGKILL)
        fault = self._on(post, way)
        await self._crew.fill(post)
        await self._taken_over(fault)
        return fault

    def _on(self, post, way=""):
        return _over(self._in_flight(post), way)

    def _in_flight(self, *posts):
        keys = {post.key for post in posts}
        return [request for request in self._fleet.model.script.in_flight.copy() if worker_of(request) in keys]

    async def _victim(self, posts):
        def any_at_work():
            at_work = [post for post in posts if self._in_flight(post)]
            return at_work and self._chance.choice(at_work)

        return await soon(any_at_work, _PATIENCE_SECONDS)

    async def _for_leases(self, least, most):
        await asyncio.sleep(self._chance.uniform(least, most) * self._lease)

    async def _taken_over(self, fault):
        if fault:
            await soon(lambda: recoveries("kills", [fault], self._fleet.model.script.by_task), self._lease + 2)


def _over(interrupted, way=""):
    return Fault(interrupted, time.time(), way) if interrupted else None


def recoveries(kind, faults, by_task):
    """For each interrupted model call, the seconds until its session's next one.

    After a worker is lost, that is the same step again. After another fault it may be the following step, which
    includes the tools in between; answers are left out, since what follows them waits for a message.
    """
    seconds = []
    for fault in faults:
        for lost in fault.interrupted:
            later = [request for request in by_task.get(lost.task, ()) if request.at > fault.since]
            if resumed := next((request for request in later if _resumes(kind, lost, request)), None):
                seconds.append(resumed.at - fault.since)
    return seconds


def _resumes(kind, lost, request):
    if request.step == lost.step or kind in _OF_A_WORKER:
        return request.step == lost.step
    return request.step == lost.step + 1 and bool(request.messages[len(lost.messages)].get("tool_calls"))
