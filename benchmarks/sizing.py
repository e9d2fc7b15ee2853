"""The figures behind docs/sizing.md: what a coding session leaves stored, and what running agents use."""

import asyncio
import json
import logging
import time
from contextlib import ExitStack

from benchmarks.model import model_server
from benchmarks.processes import cpu_seconds, megabytes
from benchmarks.realistic import WIRE, coding_squad
from benchmarks.results import require, show
from benchmarks.sources import write_sources
from benchmarks.stack import Stack
from benchmarks.steps import ROLES
from benchmarks.workload import ANSWER, CODING_STEPS, CONCURRENCY, squad_name, task
from squad import AsyncSquad
from tests.harness import until

_WORKERS = 2
# Agents arrive during two steps' time, are measured during the next two, and then finish.
_PACED_STEPS = 5


def run(quick):
    stored(quick)
    running(quick)


def stored(quick):
    steps, sessions = (5, 2) if quick else (CODING_STEPS, CONCURRENCY)
    with model_server() as model, Stack() as stack:
        with stack.worker(model, "providers") as worker, ExitStack() as cleanup:
            ours = coding_squad(cleanup, model, stack, worker, steps)
            ours.run(1)
            before = stack.stored_bytes()
            ours.measure(sessions)
            settled = (stack.stored_bytes() - before) / sessions
        report = stack.squad.sessions(limit=1).reports[0]
        transcript = _json_bytes(stack.squad.join(report.conversation).subagent(report.id).transcript())
        left, archived = _archive(model, stack)
    print(f"  {sessions} sessions of {steps} steps at once, on one worker, with a model that answers at once")
    for role in ROLES:
        show(f"CPU a step, {role}", ours.cost(role), "ms")
    show("A session's transcript, as JSON", transcript / 1000, "kB")
    show("Redis's memory for a settled session", settled / 1000, "kB")
    show("Redis's memory for an archived session", left / 1000, "kB")
    show("The archive's bytes for a session", archived / 1000, "kB")


def _archive(model, stack):
    """Archives every session. Returns the bytes that each has left in Redis's keys, and those it has in the archive."""
    redis, folder = stack.redis.client, stack.folder / "archive"
    sessions = redis.zrange("squad:recent", 0, -1)
    with stack.worker(model, "providers", SQUAD_ARCHIVE_URL=folder.as_uri(), SQUAD_ARCHIVE_AFTER_SECONDS="1"):
        until(lambda: all(redis.hexists(b"squad:session:" + id, "archived") for id in sessions), timeout=120)
        until(lambda: not redis.exists("squad:chores"), timeout=120)
    left = sum(redis.memory_usage(key, samples=0) or 0 for key in redis.scan_iter())
    archived = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    return left / len(sessions), archived / len(sessions)


def running(quick):
    agents, past_steps, step_seconds = (20, 3, 2) if quick else (1000, CODING_STEPS // 2, 10)
    # A rewrite would shrink Redis's file while its growth is measured.
    with model_server() as model, Stack("--auto-aof-rewrite-percentage", "0") as stack, ExitStack() as cleanup:
        write_sources(stack.project, CODING_STEPS)
        workers = [cleanup.enter_context(stack.worker(model, "providers", agents // _WORKERS)) for _ in range(_WORKERS)]
        asyncio.run(_run_forks(model, stack, workers, agents, past_steps, step_seconds))


async def _run_forks(model, stack, workers, agents, past_steps, step_seconds):
    """Each agent is a fork of one session, so that it begins with the transcript of a session that is half done."""

    async def work(number):
        await asyncio.sleep(2 * step_seconds * number / agents)
        fork = await original.fork(f"{task(_PACED_STEPS, 'work')} {step_seconds}")
        return (await fork.wait()).text

    logging.getLogger("squad").setLevel(logging.ERROR)  # Each fork warns that it shares its files.
    async with AsyncSquad(stack.redis.url, cwd=stack.project, model=squad_name(WIRE)) as squad:
        original = await squad.start(task(past_steps, "read"), preset="coder", max_iterations=CODING_STEPS)
        await original.wait()
        past = _json_bytes(await original.transcript())
        print(f"  {agents:,} agents on {len(workers)} workers, at {step_seconds} s a step, from {past / 1000:.0f} kB")
        idle = sum(map(megabytes, workers))
        with model.expecting(agents, _PACED_STEPS):
            answers = asyncio.gather(*map(work, range(agents)))
            await asyncio.sleep(2.2 * step_seconds)
            rates = await asyncio.to_thread(_rates, model, stack, workers, 2 * step_seconds)
            busy, clients = sum(map(megabytes, workers)), stack.redis.client.info()["connected_clients"]
            at_once = stack.redis.client.zcard("squad:leases")
            require(set(await answers) == {ANSWER}, "an agent did not finish.")
    require(at_once == agents, f"only {at_once} agents were running.")
    pace = rates["Steps", "/s"] * step_seconds / agents
    require(abs(pace - 1) < 0.1, f"the agents went at {pace:.2f} times their pace.")
    for (what, unit), rate in rates.items():
        show(what, rate, unit)
    show("A worker's memory before the agents, with its child processes", idle / len(workers), "MB")
    show("The workers' further memory for each agent", (busy - idle) / agents, "MB")
    show("Redis's connections, with the producer's and this benchmark's", clients, "")


def _rates(model, stack, workers, seconds):
    """By what is counted and its unit."""

    def totals():
        info, traffic = stack.redis.client.info(), model.traffic()
        return time.monotonic(), {
            ("Steps", "/s"): model.counters()["calls"],
            ("Events streamed by the model", "/s"): traffic["events"],
            ("The workers' share of a core, together", "%"): 100 * sum(map(cpu_seconds, workers)),
            ("Redis's share of a core", "%"): 100 * cpu_seconds(stack.redis.process),
            ("Redis's commands, with those inside scripts", "/s"): info["total_commands_processed"],
            ("Redis's scripts", "/s"): stack.redis.client.info("commandstats")["cmdstat_evalsha"]["calls"],
            ("Sent to Redis", "kB/s"): info["total_net_input_bytes"] / 1000,
            ("Sent by Redis", "kB/s"): info["total_net_output_bytes"] / 1000,
            ("Appended to Redis's file", "kB/s"): info["aof_current_size"] / 1000,
            ("Sent to the model", "kB/s"): traffic["all_request_bytes"] / 1000,
        }

    began, before = totals()
    time.sleep(seconds)
    ended, after = totals()
    return {what: (total - before[what]) / (ended - began) for what, total in after.items()}


def _json_bytes(transcript):
    return len(json.dumps(transcript, ensure_ascii=False).encode())
