"""Single moves on the store, for tests that need no model of it."""

import asyncio
import json
from dataclasses import replace

from squad.store.conversations import Terms
from squad.store.sessions import NewSession
from squad.store.turns import new_lease
from tests.store.players import SPEC

TERMS = Terms("talk")
FILES = json.dumps({"tree": "0" * 40})


def start(play, id, task="Go", actor=None, **fields):
    new = NewSession(id, task, id, "preset", "model", SPEC, [], queue=id)
    return play.run(play.store.sessions.start(replace(new, **fields), TERMS, actor=actor))


def claim(play, id):
    lease = new_lease(id, "task")
    return play.run(play.store.turns.claim(lease, worker="worker", lease_seconds=600, lane=id, sent=0)) and lease


def say(play, lease, text, **how):
    position = play.client.llen(f"squad:transcript:{lease['session']}")
    message = {"role": "assistant", "content": text}
    return play.run(play.store.turns.record(lease, position, [message], text=text, **how))


def sweep(play):
    play.run(play.store.fleet.sweep(600, recover=False))


async def crash():
    raise asyncio.CancelledError
