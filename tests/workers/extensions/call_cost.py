"""Prints the CPU time of a trivial call to a Python tool, in the worker and its hosts together."""

import asyncio
import math
import os
import time

import psutil

from squad.config.worker_settings import WorkerSettings
from squad_workers.extensions.registry import Extensions, read_configured
from squad_workers.leases import Holding, Leases
from squad_workers.processes import CommandRunner
from tests.workers.extensions.helpers import TOOLS

CALLS = 20_000


def cpu_seconds():
    return time.process_time() + sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children())


async def measure(runner):
    extensions, leases = Extensions(read_configured(WorkerSettings(tools=[TOOLS])), runner), Leases()
    leases.fresh_until = math.inf
    holding = Holding("session", leases)

    async def repeat(tool, times):
        for _ in range(times):
            assert await tool.call(holding, '{"name": "NONESUCH"}') == "unset"

    for tool in (await extensions.select(["plain_variable", "variable"])).tools:
        await repeat(tool, 1)
        for callers in (1, 1000):
            began = cpu_seconds()
            await asyncio.gather(*(repeat(tool, CALLS // callers) for _ in range(callers)))
            cost, hosts = (cpu_seconds() - began) / CALLS, len(psutil.Process().children()) - 1
            print(f"{tool.name}, {callers} at once: {cost * 1000:.3f} ms; {hosts} hosts; load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    runner = CommandRunner()
    runner.start()
    asyncio.run(measure(runner))
    runner.close()
