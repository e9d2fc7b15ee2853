"""A report's `total_usage` is its own usage with that of all its descendants."""

import json

import pytest

from squad import Usage
from squad.store.conversations import Terms


def used(requests, cost):
    return Usage(requests=requests, input_tokens=100 * requests, output_tokens=requests, cost=cost)


@pytest.fixture
def line(play):
    """A lead, its child and its grandchild, each of which has made one call."""
    leases = []
    for id, cost in (("lead", 0.25), ("child", 0.5), ("grandchild", 2)):
        play.run(play.starting(id, "c", **({"actor": leases[-1] | {"position": 2}} if leases else {})))
        leases.append({"session": id, "token": id})
        play.run(play.store.turns.claim(leases[-1], worker="w", lease_seconds=60, lane="default", sent=0))
        spend(play, leases[-1], cost)
    return leases


def spend(play, lease, cost, **ending):
    position = play.client.llen(f"squad:transcript:{lease['session']}")
    reply = {"role": "assistant", "content": "Done."}
    play.run(play.store.turns.record(lease, position, [reply], usage=used(1, cost), **ending))


def totals(play):
    return [report.total_usage for report in play.run(play.store.sessions.of_conversation("c"))]


def test_each_call_counts_once_for_every_ancestor(play, line):
    assert totals(play) == [used(3, 2.75), used(2, 2.5), used(1, 2)]
    assert play.run(play.store.sessions.get("lead")).usage == used(1, 0.25)

    spend(play, line[1], None)

    assert totals(play) == [used(4, None), used(3, None), used(1, 2)]


def test_a_tree_that_format_1_stored_is_added_up_and_goes_on(play, line):
    for id in ("lead", "child"):
        assert play.client.hdel(f"squad:session:{id}", "delegated")
    assert totals(play) == [used(3, 2.75), used(2, 2.5), used(1, 2)]

    spend(play, line[2], 1)

    assert totals(play) == [used(4, 3.75), used(3, 3.5), used(2, 3)]


def test_a_steer_has_the_total_even_if_format_1_stored_it(play, line):
    for lease in reversed(line):
        while play.client.hexists(f"squad:session:{lease['session']}", "owner"):
            spend(play, lease, 0, answered=True)
    total = totals(play)[0]

    (steer,) = play.run(play.store.mailboxes.receive(Terms("c").mailbox, 1, 0))
    assert (steer.report.total_usage, total.cost) == (total, 2.75)
    assert f"With its subagents: {total.tokens} tokens, cost $2.7500." in steer.text

    stored = json.loads(play.client.hget("squad:outbox:lead", steer.id))
    del stored["report"]["delegated"]
    play.client.hset("squad:outbox:lead", steer.id, json.dumps(stored))
    assert play.run(play.store.mailboxes.receive(Terms("c").mailbox, 1, 0)) == [steer]
