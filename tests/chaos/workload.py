"""Producers and steer readers. They use only the public client, and write down what they were told."""

import asyncio
import random
from contextlib import suppress

from squad import ConflictError
from tests.chaos import effects
from tests.chaos.evidence import Delivery, Ending, Session
from tests.chaos.waiting import through_outages

_SETTLED = ("completed", "failed", "cancelled")


async def produce(squad, archive, job, evidence):
    name = job.root.name
    options = {"preset": job.root.preset, "label": name, "key": name, "stream": int(name) % 2 == 0}
    # From four keys on, the archive replaces their indexes.
    options |= {"priority": job.priority, "metadata": {f"key {number}": name for number in range(int(name) % 7)}}
    options |= {"asks": True, "approve": effects.TOOLS} if job.asks else {}
    options |= {"check": job.check} if job.check else {}
    subagent = await through_outages(squad.start, name, **options)
    for number, (pause, move) in enumerate(job.moves):
        await asyncio.sleep(pause)
        if move == "message":
            text = f"Follow-up {number} for {name}."
            await through_outages(subagent.message, text, key=text)
            evidence.accepted.setdefault(name, []).append(text)
            # As a producer would that never saw the reply.
            await through_outages(subagent.message, text, key=text)
            if number and job.moves[number - 1][1] == "archived":
                evidence.revived.append(name)
        elif move == "archived":
            await archive.wait_for(subagent.id)
        else:
            await through_outages(getattr(subagent, move))
    await through_outages(squad.start, name, **options)
    await through_outages(subagent.wait)


async def read_steers(squad, seed, finished, evidence):
    """Now and then it walks away from a steer, as a reader that crashed would, and must be given it again."""
    chance = random.Random(seed)

    async def drain():
        async for steer in squad.steers(timeout=1):
            acknowledged = chance.random() < 0.8
            if acknowledged:
                await through_outages(steer.ack)
            evidence.deliveries.append(Delivery(steer.id, steer.session_id, steer.text, acknowledged))
            if not acknowledged:
                return False
        return True

    while True:
        is_last_look = finished.is_set()
        try:
            is_drained = await through_outages(drain)
        except TimeoutError:
            # A steer may be on its way from the archive, so only the loop's own end shows that none is left.
            is_drained = not is_last_look
        if is_drained and is_last_look:
            return
        await asyncio.sleep(0.1 if is_drained else 0)


async def answer_asks(squad, finished, evidence):
    """It denies one call in five, and gives every answer twice, as two people might."""
    while not finished.is_set():
        for ask in await through_outages(squad.asks):
            effect = effects.name_of(ask.arguments)
            approves = random.Random(effect).random() < 0.8
            (evidence.approved if approves else evidence.denied).add(effect)
            for _ in range(2):
                with suppress(ConflictError):
                    await through_outages(ask.approve if approves else ask.deny)
        await asyncio.sleep(0.4)


def _endings(events):
    checks = []
    for event in events:
        if event.type == "check":
            checks.append(event.passed)
        elif event.type == "reply" and checks and checks[-1]:
            checks[-1] = None
        elif event.type == "status" and event.status in _SETTLED:
            yield Ending(event.status, event.error, tuple(checks))
            checks = []


async def read_session(squad, report):
    """Returns it with its events."""
    subagent = await squad.subagent(report.id)
    events = [event async for event in subagent.events(follow=False)]
    endings = list(_endings(events))
    lost = sum(event.type == "notice" and event.kind == "recovered" for event in events)
    transcript = await subagent.transcript()
    return Session(report.id, report.task, report.parent, report.status, endings, transcript, lost), events
