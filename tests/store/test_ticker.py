"""The text of replies that are still being written."""

import asyncio
import json

from squad.store.ticker import Draft


def draft_of(play, id):
    play.run(play.starting(id, "talk"))
    session = play.started(id, "talk", notify=True)
    play.claim(session)
    return Draft(session.lease)


def texts_of(play, id):
    events = map(json.loads, play.client.lrange(f"squad:events:{id}", 0, -1))
    return [(event["offset"], event["text"]) for event in events if event["type"] == "text"]


def test_one_write_holds_every_reply_so_far_except_that_of_a_lost_lease(play):
    ticker, drafts = play.store.turns.ticker, {id: draft_of(play, id) for id in ("a", "b", "lost")}
    drafts["lost"].lease = {"session": "lost", "token": "an earlier one"}

    async def write(*pieces):
        for draft in drafts.values():
            draft.pieces += pieces
            ticker.add(draft)
        while drafts["a"].pieces:
            await asyncio.sleep(0)
        for draft in drafts.values():
            await ticker.remove(draft)

    play.run(write("Hé", "llo"))
    play.client.config_resetstat()
    play.run(write(" you"))

    assert texts_of(play, "a") == texts_of(play, "b") == [(0, "Héllo"), (5, " you")]
    assert texts_of(play, "lost") == []
    assert play.client.info("commandstats")["cmdstat_evalsha"]["calls"] == 1
