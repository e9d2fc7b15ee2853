"""One run: in each round some jobs start, and a fault strikes them."""

import asyncio
import random
import statistics
import time
from contextlib import AsyncExitStack, closing

from squad.client.async_client import AsyncSquad
from tests.chaos import claude
from tests.chaos.audit import audit, given_up
from tests.chaos.evidence import Evidence
from tests.chaos.faults import WORKERS, Faults, recoveries
from tests.chaos.forks import audit_pairs, plan_pairs, play_pair
from tests.chaos.plan import EFFECTS, Script, plan_jobs
from tests.chaos.races import audit_races, plan_races, play
from tests.chaos.workload import answer_asks, produce, read_sessions, read_steers
from tests.harness import Fleet, RedisServer
from tests.harness.repos import make_repo

_CONVERSATIONS_ON_A_WIRE = 2
_ROUND_SECONDS = 1.5
_SESSIONS_FOR_EACH_RACE = 12
_SESSIONS_FOR_EACH_FORK = 20
_SETTLE_SECONDS = 60
_SHOWN = 5


def run(folder, *, seed, sessions, lease, wanted):
    """Prints a report, and returns whether all was well. `wanted` counts each kind of fault."""
    began, jobs, chance = time.monotonic(), plan_jobs(seed, sessions), random.Random(seed)
    races = plan_races(seed, sessions // _SESSIONS_FOR_EACH_RACE)
    kinds = [kind for kind, count in wanted.items() for _ in range(count)]
    chance.shuffle(kinds)
    evidence = Evidence(
        planned={agent.name for job in jobs for agent in job.certain},
        cancelled={job.root.name for job in jobs if job.is_cancelled},
        checked={job.root.name: job.fix for job in jobs if job.check},
        guarded={job.root.name for job in jobs if job.asks},
    )
    # With `everysec`, Redis may answer before it has written, and a SIGKILL then loses what it confirmed.
    redis = RedisServer(folder / "redis", "--appendfsync", "always")
    with (
        Fleet(folder, redis, SQUAD_LEASE_SECONDS=str(lease)) as fleet,
        closing(claude.Claude(fleet.model)) as anthropic,
    ):
        fleet.environment["ANTHROPIC_API_BASE"] = anthropic.url
        fleet.model.script = Script(seed, jobs)
        faults = Faults(fleet, fleet.model.script, lease, chance)
        (fleet.workspace / EFFECTS).touch()
        pairs = plan_pairs(seed, sessions // _SESSIONS_FOR_EACH_FORK, fleet.model.name)
        asyncio.run(_play(fleet, jobs, races, pairs, faults, kinds, chance, evidence))
        evidence.requests = fleet.model.requests
        evidence.effects = (fleet.workspace / EFFECTS).read_text().split()
        crashed = [f"see {log}" for log in faults.crashed()]
    print(f"seed {seed}, lease {lease:g} s, {time.monotonic() - began:.0f} s")
    _print_work(evidence)
    won = sum(bool(race.report) and race.report.status == "completed" for race in races)
    print(f"sessions of attempts, besides: {len(races)} ({won} with a winner)")
    print(f"sessions that were forked as they ran, besides: {len(pairs)}")
    landed = [_print_faults(kind, count, faults.done, evidence, lease) for kind, count in wanted.items()]
    findings = audit(evidence) | audit_races(races, evidence.requests) | audit_pairs(pairs)
    findings["workers that crashed"] = crashed
    for name, breaches in findings.items():
        print(f"{name}: {len(breaches)}", *breaches[:_SHOWN], sep="\n    ")
    print(f"turns given up, and reported so, after four worker deaths in a row: {len(given_up(evidence))}")
    return all(landed) and not any(findings.values())


async def _play(fleet, jobs, races, pairs, faults, kinds, chance, evidence):
    for _ in range(WORKERS):
        await faults.add_worker()
    async with AsyncExitStack() as stack:
        models = [fleet.model.name, claude.NAME] * _CONVERSATIONS_ON_A_WIRE
        squads = [AsyncSquad(fleet.redis.url, cwd=fleet.workspace, model=model) for model in models]
        racing = AsyncSquad(fleet.redis.url, cwd=make_repo(fleet.folder / "races", {"answer": "none\n"}))
        for squad in (*squads, racing):
            await stack.enter_async_context(squad)
        finished, producers, rounds = asyncio.Event(), [], kinds or [None]
        readers = [asyncio.create_task(read_steers(squad, chance.random(), finished, evidence)) for squad in squads]
        readers.append(asyncio.create_task(answer_asks(squads[0], finished, evidence)))
        for number, kind in enumerate(rounds):
            batch = jobs[number :: len(rounds)]
            for place, job in enumerate(batch, 1):
                pause = _ROUND_SECONDS * place / len(batch)
                producers.append(asyncio.create_task(produce(chance.choice(squads), job, pause, evidence)))
            for race in races[number :: len(rounds)]:
                producers.append(asyncio.create_task(play(racing, race, race.pause * _ROUND_SECONDS)))
            producers += [asyncio.create_task(play_pair(racing, pair)) for pair in pairs[number :: len(rounds)]]
            await asyncio.sleep(chance.uniform(0.5, 1) * _ROUND_SECONDS)
            if kind:
                await getattr(faults, kind)()
        await _finish(producers)
        finished.set()
        await _finish(readers)
        evidence.sessions = [session for squad in squads async for session in read_sessions(squad)]


async def _finish(tasks):
    """Whatever a stuck task was waiting for shows in the audit."""
    done, stuck = await asyncio.wait(tasks, timeout=_SETTLE_SECONDS)
    for task in stuck:
        task.cancel()
    for task in done:
        task.result()


def _print_work(evidence):
    sessions = evidence.sessions
    endings = [ending.status for session in sessions for ending in session.endings]
    results = [m["content"] for session in sessions for m in session.transcript if m["role"] == "tool"]
    checks = [passed for session in sessions for ending in session.endings for passed in ending.checks]
    steers = {delivery.id for delivery in evidence.deliveries}
    on_claude = sum(request.model == claude.NAME for request in evidence.requests)
    print(
        f"sessions: {len(sessions)} ({sum(bool(session.parent) for session in sessions)} started by agents)",
        f"turns: {len(endings)} ({endings.count('cancelled')} cancelled)",
        f"follow-ups from producers: {sum(map(len, evidence.accepted.values()))}",
        f"model calls: {len(evidence.requests)} ({on_claude} streamed on Anthropic's wire)",
        f"side effects: {len(evidence.effects)}",
        f"asks: {len(evidence.approved)} approved, {len(evidence.denied)} denied",
        f"checks: {len(checks)} ({checks.count(False)} failed)",
        f"commands cut short by a fault: {sum('worker stopped' in r or 'worker stalled' in r for r in results)}",
        f"steers to outside readers: {len(steers)} in {len(evidence.deliveries)} deliveries",
        sep="\n",
    )


def _print_faults(kind, wanted, done, evidence, lease):
    """Returns whether enough of them landed."""
    landed = [fault for fault in done if fault.kind == kind and fault.interrupted]
    calls = sum(len(fault.interrupted) for fault in landed)
    print(f"{kind}s that landed on running work: {len(landed)} of {wanted} ({calls} model calls in flight)")
    # A cancelled session's next call waits for its producer. One that lost several workers may wait to run apart.
    timed = [session for session in evidence.sessions if all(end.status == "completed" for end in session.endings)]
    for label, is_repeated in (("recovery", False), ("recovery of sessions that lost several workers", True)):
        names = {session.name for session in timed if (session.workers_lost > 1) == is_repeated}
        if seconds := recoveries(landed, [request for request in evidence.requests if request.task in names]):
            late = sum(each > lease + 2 for each in seconds)
            figures = f"p50 {statistics.median(seconds):.2f} s, max {max(seconds):.2f} s"
            print(f"    {label}: {figures}; {late} of {len(seconds)} over the lease plus 2 s")
    return len(landed) >= wanted
