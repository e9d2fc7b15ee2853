"""How many agents fill a worker's core, when each streams to a watcher at a real model's pace on Anthropic's wire."""

import asyncio
import time

import psutil

from benchmarks.contenders.squad_watch import watch
from benchmarks.model import model_server
from benchmarks.processes import cpu_seconds
from benchmarks.results import require, show
from benchmarks.stack import Stack, check_wire
from benchmarks.workload import PIECES_A_SECOND, WORD, squad_name
from squad import AsyncSquad

_TO_START_SECONDS = 6


def run(quick):
    count, seconds = (5, 1) if quick else (300, 5)
    with model_server() as model, Stack() as stack, stack.worker(model, "providers", count) as worker:
        pieces, spent = asyncio.run(_measure(model, stack, worker, count, seconds))
    pace = pieces / count
    require(abs(pace / PIECES_A_SECOND - 1) < 0.1, f"each agent got {pace:.1f} pieces a second.")
    print(f"  {count} agents, each getting {pace:.1f} pieces a second, for {seconds} s")
    for role, cores in spent.items():
        show(f"The {role}'s share of a core", 100 * cores, "%")
    most = pieces / PIECES_A_SECOND / max(spent["worker"], 0.01)
    show(f"Agents that would fill a worker's core, at {PIECES_A_SECOND} pieces a second", most, "", at_least=300)


async def _measure(model, stack, worker, count, seconds):
    """Returns the pieces sent and each process's CPU seconds, both for one second in which all agents were talking."""

    def totals():
        cpu = {"worker": cpu_seconds(worker), "store": cpu_seconds(stack.redis.process)}
        return time.monotonic(), model.traffic()["events"], cpu | {"watcher": sum(psutil.Process().cpu_times()[:2])}

    def sample():
        while model.counters()["calls"] <= count:
            time.sleep(0.1)
        before = totals()
        time.sleep(seconds)
        return before, totals()

    length = (_TO_START_SECONDS + seconds) * PIECES_A_SECOND
    async with AsyncSquad(stack.redis.url, cwd=stack.project, model=squad_name("Anthropic")) as squad:
        require(await watch(squad, "talk 1") == WORD, "the first agent failed.")
        check_wire(model, "Anthropic")
        watchers = asyncio.gather(*(watch(squad, f"talk {length}") for _ in range(count)))
        (began, pieces_before, before), (ended, pieces, after) = await asyncio.to_thread(sample)
        require(set(await watchers) == {WORD * length}, "a watcher did not get its agent's text, whole and once.")
    elapsed = ended - began
    return (pieces - pieces_before) / elapsed, {role: (after[role] - before[role]) / elapsed for role in after}
