"""One run: in each round some jobs start, and a fault strikes them."""

import asyncio
import json
import os
import random
import time
from collections import defaultdict, deque
from contextlib import AsyncExitStack, closing
from unittest.mock import patch

from tests.chaos import claude, readers, report
from tests.chaos.archive import Archive
from tests.chaos.crew import Crew
from tests.chaos.faults import Faults
from tests.chaos.features import count_features
from tests.chaos.network import Namespace
from tests.chaos.plan import Script, plan_jobs
from tests.chaos.serving import Server
from tests.chaos.spans import Spans
from tests.chaos.waves import plan_waves
from tests.harness import Fleet, RedisServer

_ROUND_SECONDS = 1.5
_ROUNDS_FOR_A_SPARE = 6
# Enough to fill every slot and leave a queue. More would only wait.
_JOBS_AT_ONCE = 100
_PROGRESS_SECONDS = 30
_SETTINGS = {
    "SQUAD_ARCHIVE_AFTER_SECONDS": "1",
    "SQUAD_MODEL_FACTS": json.dumps(readers.FACTS),
    # Only this ends a model call whose connection has gone silent for good.
    "SQUAD_MODEL_TIMEOUT_SECONDS": "15",
}


def run(folder, *, seed, sessions, commands, lease, wanted, namespaces=0):
    """Prints a report, and returns the findings. `wanted` counts each kind of fault."""
    return asyncio.run(_Run(seed, lease, wanted).play(folder, sessions, commands, namespaces))


class _Run:
    def __init__(self, seed, lease, wanted):
        self._seed, self._lease, self._wanted, self._began = seed, lease, wanted, time.monotonic()
        kinds = [kind for kind, count in wanted.items() for _ in range(count)]
        random.Random(seed).shuffle(kinds)
        self._to_strike, self._launched = deque(kinds), 0

    async def play(self, folder, sessions, commands, namespaces):
        async with AsyncExitStack() as stack:
            await self._set_up(stack, folder, namespaces)
            jobs, model = plan_jobs(self._seed, sessions, commands), self._fleet.model
            model.script = Script(self._seed, jobs)
            waves = plan_waves(self._seed, sessions, commands, jobs, model.name)
            stack.callback(asyncio.create_task(self._show_progress(waves)).cancel)
            are_deleted = all(await asyncio.gather(*await self._feed(waves)))
            findings = defaultdict(list)
            for wave in waves:
                for name, breaches in (await asyncio.to_thread(wave.audit)).items():
                    findings[name] += breaches
            findings["invalid transcripts"] += [f"{each.request.task}: {each.reason}" for each in model.refused]
            if are_deleted:
                findings["left behind after deletion"] = await self._archive.leftovers()
            findings["workers that crashed"] = await self._crew.crashed()
        print(f"seed {self._seed}, lease {self._lease:g} s, {time.monotonic() - self._began:.0f} s")
        counts = count_features(waves, model.requests, self._server, self._spans)
        findings |= report.never_happened(counts, self._wanted, self._faults.landed)
        report.print_features(counts)
        report.print_faults(self._wanted, self._faults.landed, waves, model.script.by_task, self._lease)
        report.print_findings(findings, waves)
        (folder / "findings.json").write_text(json.dumps(findings, indent=1))
        return {name: lines for name, lines in findings.items() if lines}

    async def _set_up(self, stack, folder, namespaces):
        # With `everysec`, Redis may answer before it has written, and a SIGKILL then loses what it confirmed.
        redis = RedisServer(folder / "redis", "--appendfsync", "always", *["--protected-mode", "no"] * bool(namespaces))
        self._fleet = fleet = stack.enter_context(Fleet(folder, redis, SQUAD_LEASE_SECONDS=str(self._lease)))
        self._archive = Archive(folder, redis.url)
        stack.push_async_callback(self._archive.close)
        stack.enter_context(patch.dict(os.environ, SQUAD_ARCHIVE_URL=self._archive.url))
        self._spans = stack.enter_context(closing(Spans()))
        fleet.environment |= _SETTINGS | {
            "ANTHROPIC_API_BASE": stack.enter_context(closing(claude.Claude(fleet.model))).url,
            "OTEL_EXPORTER_OTLP_ENDPOINT": self._spans.url,
            "SQUAD_ARCHIVE_URL": self._archive.url,
        }
        links = [Namespace(number) for number in range(namespaces)]
        self._crew = stack.enter_context(closing(Crew(fleet, links, bool(self._wanted.get("supervised_kills")))))
        self._server = Server(fleet)
        stack.push_async_callback(self._server.close)
        await self._server.start()
        for post in self._crew.posts:
            await self._crew.fill(post)
        self._faults = Faults(fleet, self._crew, self._archive, self._server, self._lease, random.Random(self._seed))

    async def _feed(self, waves):
        """A round's jobs start while its fault strikes, and the next waits for both. Returns the waves' endings."""
        rounds = len(self._to_strike) + len(self._to_strike) // _ROUNDS_FOR_A_SPARE + 3
        in_a_round = max(1, sum(wave.size for wave in waves) // rounds)
        places, endings, striking = asyncio.Semaphore(_JOBS_AT_ONCE), [], asyncio.create_task(asyncio.sleep(0))
        for wave in waves:
            for name, producer in await wave.open(self._fleet, self._archive, self._server, self._spans):
                await places.acquire()
                wave.launch(name, producer).add_done_callback(lambda _: places.release())
                self._launched += 1
                if self._launched % in_a_round == 0:
                    await striking
                    striking = asyncio.create_task(self._strike())
                await asyncio.sleep(_ROUND_SECONDS / in_a_round)
            endings.append(asyncio.create_task(wave.close()))
        await striking
        return endings

    async def _strike(self):
        """A fault that finds nothing to land on goes to the back, for one of the spare rounds."""
        if self._to_strike:
            kind = self._to_strike.popleft()
            if not await self._faults.strike(kind):
                self._to_strike.append(kind)

    async def _show_progress(self, waves):
        total = sum(wave.size for wave in waves)
        while True:
            await asyncio.sleep(_PROGRESS_SECONDS)
            seconds = time.monotonic() - self._began
            print(
                f"{seconds:.0f} s: {self._launched} of {total} jobs started,",
                f"{sum(len(wave.evidence.sessions) for wave in waves)} sessions read back,",
                f"{sum(map(len, self._faults.landed.values()))} of {sum(self._wanted.values())} faults landed;",
                f"the last job starts in about {seconds * (total / max(self._launched, 1) - 1) / 60:.0f} min",
            )
