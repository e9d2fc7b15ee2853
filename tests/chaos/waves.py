"""A wave is some conversations, from their first start until they are archived, read back, audited and deleted.

Waves follow each other under the same faults, so Redis's size and an audit's time do not grow with the run.
"""

import asyncio
import math
import pickle
import random
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from squad.client.async_client import AsyncSquad
from tests.chaos import claude, effects, readers
from tests.chaos.archive import BACKLOG_SECONDS
from tests.chaos.audit import audit, wrong_spans
from tests.chaos.evidence import Evidence
from tests.chaos.forks import audit_pairs, plan_pairs, play_pair
from tests.chaos.races import audit_races, plan_races, play
from tests.chaos.serving import HttpSquad
from tests.chaos.shares import first_wait
from tests.chaos.waiting import soon, through_outages
from tests.chaos.workload import answer_asks, produce, read_session, read_steers
from tests.chaos.writers import audit_writers, inspect_writer, plan_writers, play_writer
from tests.harness.repos import make_repo

_SESSIONS = 1000
_CONVERSATIONS_ON_A_WIRE = 2
_READ_AT_ONCE = 8
_SPAN_SECONDS = 40
# A tree of low priority may wait long for each of its turns.
_JOB_SECONDS = 600 + BACKLOG_SECONDS
# For each of these, so many sessions that run commands.
_RACE, _FORK, _READER, _WRITER = 12, 20, 40, 100


def plan_waves(seed, sessions, commands, jobs, chat_model):
    count, costly = math.ceil(sessions / _SESSIONS), sessions * commands
    races, pairs = plan_races(seed, math.ceil(costly / _RACE)), plan_pairs(seed, math.ceil(costly / _FORK), chat_model)
    kinds = (
        jobs,
        races,
        pairs,
        readers.plan_readers(math.ceil(costly / _READER)),
        plan_writers(math.ceil(costly / _WRITER)),
    )

    def share(number, all):
        return all[len(all) * number // count : len(all) * (number + 1) // count]

    return [Wave(f"{seed}-{number + 1}", *(share(number, all) for all in kinds)) for number in range(count)]


class Wave:
    def __init__(self, name, jobs, races, pairs, readers, writers):
        self.name, self.jobs, self.races, self.pairs = name, jobs, races, pairs
        self.readers, self.writers = readers, writers
        self.size = sum(map(len, (jobs, races, pairs, readers, writers)))
        self.evidence = Evidence(
            planned={agent.name for job in jobs for agent in job.certain},
            cancelled={job.root.name for job in jobs if job.is_cancelled},
            checked={job.root.name: job.fix for job in jobs if job.check},
            guarded={job.root.name for job in jobs if job.asks},
        )
        self._edits = [name for job in jobs for agent in job.root.tree() for name in agent.edits]
        self._unfinished, self._producers, self._listeners = [], [], []
        self._clients, self._settled = AsyncExitStack(), asyncio.Event()

    async def open(self, fleet, archive, server, spans):
        """Returns its producers, each to be given to `launch`."""
        self._fleet, self._archive, self._spans = fleet, archive, spans
        self._workspace, folder = fleet.workspace / self.name, fleet.folder / f"wave-{self.name}"
        await asyncio.to_thread(self._lay_out, folder)
        chance, url = random.Random(self.name), fleet.redis.url
        models = [fleet.model.name, claude.NAME] * _CONVERSATIONS_ON_A_WIRE
        self._squads = [AsyncSquad(url, cwd=self._workspace, model=model) for model in models]
        self._apart = apart = AsyncSquad(url, cwd=folder / "races", model=fleet.model.name)
        for squad in (*self._squads, apart):
            await self._clients.enter_async_context(squad)
        for squad in self._squads:
            self._listen(read_steers(squad, chance.random(), self._settled, self.evidence))
            self._listen(answer_asks(squad, self._settled, self.evidence))

        def client(job):
            squad, model = chance.choice(list(zip(self._squads, models, strict=True)))
            return HttpSquad(server, squad.conversation, str(self._workspace), model) if job.is_over_http else squad

        producers = [
            *((job.root.name, partial(produce, client(job), archive, job, self.evidence)) for job in self.jobs),
            *((race.task, partial(play, apart, race)) for race in self.races),
            *((pair.task, partial(play_pair, apart, archive, pair)) for pair in self.pairs),
            *(
                (each.task, partial(readers.play_reader, apart, archive, self._workspace, each))
                for each in self.readers
            ),
            *((writer.task, partial(play_writer, apart, folder, writer)) for writer in self.writers),
        ]
        chance.shuffle(producers)
        return producers

    def launch(self, name, producer):
        self._producers.append(asyncio.create_task(self._noting_errors(name, producer(), _JOB_SECONDS)))
        return self._producers[-1]

    async def close(self):
        """A wave with a finding is not deleted, so that Redis and the archive keep the evidence."""
        async with self._clients:
            await asyncio.wait(self._producers)
            self._settled.set()
            await self._noting_errors("the steers' readers", asyncio.gather(*self._listeners), _JOB_SECONDS)
            await self._noting_errors("reading back", self._read_back(), None)
            found = {name: lines for name, lines in (await asyncio.to_thread(self.audit)).items() if lines}
            for name, lines in found.items():
                print(f"wave {self.name} has {len(lines)} {name}, such as: {lines[0]}")
            if found:
                self._keep_evidence()
            for squad in () if found else (*self._squads, self._apart):
                await self._noting_errors("deleting", through_outages(squad.delete), None)
        return not found

    def audit(self):
        """It looks at the files and the model's log anew, since a worker that comes back late may add to them."""
        evidence, by_task = self.evidence, self._fleet.model.script.by_task
        evidence.effects = effects.read(self._workspace, self._edits)
        names = {*(session.name for session in evidence.sessions), *(race.task for race in self.races)}
        evidence.requests = [request for name in names for request in by_task.get(name, ())]
        return {
            **audit(evidence),
            **audit_races(self.races, evidence.requests),
            **audit_pairs(self.pairs),
            **readers.audit_readers(self.readers),
            **audit_writers(self.writers),
            "trees not cleanly archived": self._unfinished,
        }

    def _lay_out(self, folder):
        effects.lay_out(self._workspace, self._edits)
        readers.lay_out(self._workspace)
        make_repo(folder / "races", {"answer": "none\n"})

    def _listen(self, listener):
        self._listeners.append(asyncio.create_task(self._noting_errors("a listener", listener, None)))

    async def _noting_errors(self, name, work, seconds):
        try:
            await asyncio.wait_for(work, seconds)
        except Exception as error:
            self.evidence.producer_errors.append(line := f"{name}: {error!r}")
            print(f"wave {self.name}, {line}")

    async def _read_back(self):
        """Everything is read once it is in the archive, so what the audit sees has been there and back."""
        listed = [await through_outages(squad.subagents, patches=False) for squad in (*self._squads, self._apart)]
        roots = [report.id for each in listed for report in each if not report.parent]
        self._unfinished = await self._archive.unfinished(roots)
        self.evidence.archived = [root for root in roots if root not in str(self._unfinished)]
        priorities = {job.root.name: job.priority for job in self.jobs}
        places = asyncio.Semaphore(_READ_AT_ONCE)

        async def read(squad, report):
            session, events = await through_outages(read_session, squad, report)
            self.evidence.sessions.append(session)
            if not report.parent and (wait := first_wait(report, events, priorities[report.task])):
                self.evidence.waits.append(wait)

        async def in_turn(name, reading, *arguments):
            async with places:
                await self._noting_errors(f"reading {name}", reading(*arguments), None)

        inspect_reader = partial(through_outages, readers.inspect_reader)
        await asyncio.gather(
            *(in_turn(r.task, read, squad, r) for squad, each in zip(self._squads, listed, strict=False) for r in each),
            *(in_turn(each.task, inspect_reader, self._apart, each) for each in self.readers if each.id),
            *(in_turn(each.task, inspect_writer, self._apart, each) for each in self.writers if each.id),
        )

        def has_all_spans():
            self.evidence.spans = {each.id: len(self._spans.of_turns[each.id]) for each in self.evidence.sessions}
            return not any(wrong_spans(self.evidence))

        await soon(has_all_spans, _SPAN_SECONDS)

    def _keep_evidence(self):
        requests = [replace(request, headers=dict(request.headers)) for request in self.evidence.requests]
        kept = replace(self.evidence, requests=requests), self.races, self.pairs, self.readers, self.writers
        (self._fleet.folder / f"wave-{self.name}.pickle").write_bytes(pickle.dumps(kept))
