"""What `squad serve` adds to `start`, and what many event streams cost it. No worker runs, so sessions stay queued."""

import asyncio
import json
import os
import resource
import time
from contextlib import AsyncExitStack, closing, suppress
from http.client import HTTPConnection

import aiohttp
import psutil

from benchmarks import workload
from benchmarks.processes import cpu_seconds, own_megabytes, running
from benchmarks.results import percentile, require, show, show_median
from benchmarks.stack import MODEL, SQUAD, Stack
from tests.harness import free_port, until

_TOKEN = "t" * 32
_HEADERS = {"Authorization": f"Bearer {_TOKEN}", "Content-Type": "application/json"}
_MOST_CONNECTIONS = 12
"""The eight that a pipeline may use at once, and one each for pub/sub, Celery, the check of rights and a spare."""


def run(quick):
    starts, streams, idle_seconds = (10, 30, 1) if quick else (300, 1000, 10)
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, hard))
    with Stack() as stack:
        port = free_port()
        environment = os.environ | {"SQUAD_REDIS_URL": stack.redis.url, "SQUAD_MODEL": MODEL, "SQUAD_API_TOKEN": _TOKEN}
        with running([SQUAD, "serve", f"--port={port}"], env=environment, cwd=stack.project) as server:
            until(lambda: _is_listening(port), timeout=60)
            _starts(stack, port, starts, "")
            asyncio.run(_streams(stack, server, port, streams, idle_seconds, starts))


def _is_listening(port):
    with closing(HTTPConnection("127.0.0.1", port)) as connection, suppress(ConnectionError):
        connection.connect()
        return True
    return False


def _starts(stack, port, count, when):
    """In turns, so that both meet the same disk. Over HTTP each also makes a conversation, as it does by default."""
    body = json.dumps({"task": workload.task(), "preset": "bench"})

    def over_http():
        connection.request("POST", "/v1/sessions", body, _HEADERS)
        require(json.load(connection.getresponse()).get("status") == "queued", "a session was not queued.")

    ways = {"start in Python": lambda: stack.squad.start(workload.task(), preset="bench"), "start over HTTP": over_http}
    times = {way: [] for way in ways}
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        for _ in range(1 + count):
            for way, start in ways.items():
                began = time.perf_counter()
                start()
                times[way].append(1000 * (time.perf_counter() - began))
    direct, served = (show_median(way + when, samples[1:], "ms") for way, samples in times.items())
    show(f"Added by HTTP{when}", served - direct, "ms", under=10)
    show(f"start over HTTP{when}, 99th percentile", percentile(times["start over HTTP"][1:], 99), "ms")


async def _streams(stack, server, port, count, idle_seconds, starts):
    """Each is of a session of its own, and must get that session's end."""
    agents = [stack.squad.start(workload.task(), preset="bench") for _ in range(count)]
    before, most = own_megabytes(server), 0

    def connections():
        """The server's own, as the system counts them."""
        return sum(each.raddr[1:] == (stack.redis.port,) for each in psutil.Process(server.pid).net_connections())

    async def count_connections():
        nonlocal most
        while True:
            most = max(most, await asyncio.to_thread(connections))
            await asyncio.sleep(0.2)

    async def opened(agent):
        reply = await held.enter_async_context(client.get(f"/v1/sessions/{agent.id}/events"))
        require(b'"created"' in await reply.content.readline(), "a stream did not begin with its first event.")
        return reply

    async def delay_of_end(agent, reply):
        began = time.perf_counter()
        await asyncio.to_thread(agent.cancel)
        rest = await reply.read()
        require(b'"cancelled"' in rest and b"event: end" in rest, "a stream did not get its session's end.")
        return 1000 * (time.perf_counter() - began)

    async with AsyncExitStack() as held:
        limits = {"connector": aiohttp.TCPConnector(limit=0), "timeout": aiohttp.ClientTimeout(600)}
        client = aiohttp.ClientSession(f"http://127.0.0.1:{port}", headers=_HEADERS, **limits)
        await held.enter_async_context(client)
        counting = asyncio.create_task(count_connections())
        replies = await asyncio.gather(*map(opened, agents[:10]))
        show("Redis connections with 10 streams", connections(), "")
        replies += await asyncio.gather(*map(opened, agents[10:]))
        show(f"Redis connections with {count:,} streams", connections(), "", at_most=_MOST_CONNECTIONS)
        spent = cpu_seconds(server)
        await asyncio.sleep(idle_seconds)
        show("The server's share of a core while they idle", 100 * (cpu_seconds(server) - spent) / idle_seconds, "%")
        show("Its memory for each", 1000 * (own_megabytes(server) - before) / count, "kB")
        counting.cancel()
        show("The most Redis connections seen meanwhile", most, "", at_most=_MOST_CONNECTIONS)
        await asyncio.to_thread(_starts, stack, port, starts, ", with the streams open")
        delays = [await delay_of_end(agent, reply) for agent, reply in zip(agents, replies, strict=True)]
        show_median("From a cancel to the end of its stream", delays, "ms")
