"""Reads Redis without the store's help, and checks what it holds against the model."""

import base64
import json
import re
from collections import Counter

from squad.testing.transcript import find_flaw
from tests.store.model_queue import PRIORITIES

_DUMP = """
local readers = {string = {'GET'}, hash = {'HGETALL'}, set = {'SMEMBERS'}, list = {'LRANGE', 0, -1},
                 zset = {'ZRANGE', 0, -1, 'WITHSCORES'}}
local all = {}
for _, name in ipairs(redis.call('KEYS', '*')) do
  local kind = redis.call('TYPE', name).ok
  all[name] = {kind, redis.call('PTTL', name), redis.call(readers[kind][1], name, unpack(readers[kind], 2))}
end
return cjson.encode(all)
"""


def dump(client):
    """Every key, without `squad:`. Hashes and sorted sets become dicts."""
    keys = {}
    for name, (kind, ttl, value) in json.loads(client.eval(_DUMP, 0).decode(errors="surrogateescape")).items():
        assert ttl == -1, f"{name} has a TTL"
        assert name.startswith("squad:")
        if kind in ("hash", "zset"):
            value = dict(zip(value[::2], value[1::2], strict=True))
        keys[name.removeprefix("squad:")] = set(value) if kind == "set" else value
    return keys


def entry(message):
    """A stored message, as the model spells it."""
    if message["role"] == "tool":
        return f"result {message['tool_call_id']}"
    steer = re.match(r'Sub-agent "(\w+)" (\w+)', message["content"])
    return f"steer {steer[1]} {steer[2]}" if steer else message["content"]


def wake_up(stored):
    """The session, lane and time in one of Celery's messages."""
    return tuple(json.loads(base64.b64decode(json.loads(stored)["body"]))[0])


def under(keys, prefix):
    return {name.removeprefix(prefix): value for name, value in keys.items() if name.startswith(prefix)}


def inherited(keys, session):
    """The messages that a fork reads from other sessions' lists."""
    past = json.loads(keys[f"session:{session.id}"].get("past", "[]"))
    return [message for each in past for message in keys[f"transcript:{each['session']}"][: each["messages"]]]


def check_session(keys, session):
    stored = keys[f"session:{session.id}"]
    assert stored["status"] == session.status
    assert stored.get("finish_reason") == (None if session.is_live else session.endings[-1])
    assert stored.get("owner") == (session.lease and session.lease["token"])
    assert stored.get("stop") == session.stop
    assert ("ask" in stored, int(stored.get("asking", 0))) == (session.place == "asking", len(session.askers))
    assert keys.get(f"always:{session.id}", set()) == session.always
    assert ("begun" in stored) == session.begun
    assert int(stored.get("unchecked", 0)) == session.unchecked
    assert int(stored.get("check_failures", 0)) == session.check_failures
    assert keys.get(f"children:{session.id}", []) == [child.id for child in session.children]
    for name in ("transcript", "unread", "later"):
        shared = inherited(keys, session) if name == "transcript" else ()
        messages = [json.loads(message) for message in (*shared, *keys.get(f"{name}:{session.id}", ()))]
        assert [entry(message) for message in messages] == getattr(session, name), f"{name} of {session}"
        if name == "transcript" and not (session.is_live and session.open_calls):
            assert find_flaw(messages) is None


def check_attempts(keys, session):
    winner = session.winner
    assert keys[f"session:{session.id}"].get("winner") == (winner and winner.id)
    assert session.status != "completed" or "completed" in winner.endings


def check_budgets(keys, sessions):
    for purse in {session.purse for session in sessions} - {None}:
        payers = [session for session in sessions if session.purse is purse]
        stored = json.loads(keys[f"budgets:{payers[0].conversation}"][f"session:{purse.owner}"])
        spent, held = stored["spent"]["requests"], stored["held"]["requests"]
        replies = sum(int(keys[f"session:{session.id}"].get("requests", 0)) for session in payers)
        assert held == sum(session.is_calling for session in payers)
        assert replies <= spent + held == purse.admitted <= purse.limit


def check_place(keys, session, wake_ups):
    """It is in exactly one place from which something will move it on."""
    live_children = sum("finish_reason" not in keys[f"session:{child.id}"] for child in session.children)
    lanes = {lane: queued[session.id] for lane, queued in under(keys, "queued:").items() if session.id in queued}
    places = ["lane"] * len(lanes)
    places += ["delayed"] * (session.id in keys.get("delayed", ()))
    places += ["leased"] * (session.id in keys.get("leases", ()))
    places += ["asking"] * (is_asking := session.id in keys.get("asks", ()))
    is_waiting = keys[f"session:{session.id}"]["status"] == "waiting"
    places += ["waiting"] * (is_waiting and live_children > 0 and not is_asking)
    if is_waiting and not session.stop:
        assert (session.id in keys.get("deadlines", ())) == (session.has_clock and not session.askers), (
            f"the clock of {session}"
        )
    assert places == [session.place] * session.is_live
    assert int(keys[f"session:{session.id}"].get("live", 0)) == live_children
    assert session.is_live or session.id not in keys.get("deadlines", ())
    for lane, sent in lanes.items():
        assert lane in keys["lanes"]
        assert (session.id, lane, int(sent)) in wake_ups


def check_queue(keys, queue):
    """The backlogs and rotations are the model's, in its order, and nothing is left of them when it is empty."""
    owners = {(session.priority, session.conversation) for session in queue.waiting}
    backlogs = {":".join(owner): [session.id for session in queue.backlog(*owner)] for owner in owners}
    assert {name: list(ids) for name, ids in under(keys, "backlog:default:").items()} == backlogs
    rotations = {f"{priority}:{'new' if new else 'under-way'}": all for (priority, new), all in queue.rotations.items()}
    stored = {name: list(conversations) for name, conversations in under(keys, "rotation:default:").items()}
    assert stored == {name: conversations for name, conversations in rotations.items() if conversations}
    counts = Counter({priority: int(keys.get("shares:default", {}).get(priority, 0)) for priority in PRIORITIES})
    assert counts == Counter(session.priority for session in queue.waiting)
    assert ("shares:default" in keys) == bool(queue.waiting)
    assert all(keys[f"session:{id}"]["owner"] == token for token, id in keys.get("claims", {}).items())


def check_counters(keys, sessions):
    live = Counter(session.conversation for session in sessions if session.is_live)
    conversations = {session.conversation for session in sessions}
    assert {name: int(state["live"]) for name, state in under(keys, "conversation:").items()} == {
        name: live[name] for name in conversations
    }
    assert set(keys.get("expiry", ())) == conversations - set(live)
    assert keys.get("unsettled") == ({"default": str(live.total())} if live else None)
    assert set(under(keys, "session:")) == set(keys.get("recent", ())) == {session.id for session in sessions}


def check_editing(keys, sessions):
    editing = {(root, id) for root, ids in under(keys, "editing:").items() for id in ids}
    assert editing == {(session.open_edit.root, session.id) for session in sessions if session.open_edit}


def check_mailbox(keys, conversation, sessions):
    roots = [session for session in sessions if session.conversation == conversation and not session.parent]
    owing = {root.id for root in roots if root.owes_steer or root.later_wants_steer}
    assert keys.get(f"coming:conversation:{conversation}", set()) == owing
    held = list(keys.get(f"steers:conversation:{conversation}", ()))
    assert len(held) == sum(len(root.mailed) for root in roots)
    for root in roots:
        outbox = keys.get(f"outbox:{root.id}", {})
        assert {
            id: json.loads(steer.partition("\udcff")[0])["report"]["status"] for id, steer in outbox.items()
        } == root.mailed
        assert [id for id in held if id in root.mailed] == list(root.mailed)
