"""Who gets a queue's next free slot, and what becomes of wake-ups that are lost."""

import random

import pytest

from squad import StoreUnavailableError
from squad.store.admission import Wait
from squad.store.fleet import WorkerInfo
from tests.store import raw
from tests.store.players import HOUR

NEW_WORK = "squad:celery:default:1"
WORKER = WorkerInfo(id="w", version="0", queues=("default",), routes=())


def start(play, conversation, count=1, priority="normal"):
    for _ in range(count):
        id = play.name("s")
        play.run(play.starting(id, conversation, priority=priority))
        session = play.started(id, conversation, True, priority=priority)
    return session


def take(play, count):
    """Each is held to the model too."""
    return [play.deliver("any") for _ in range(count)]


def note(play, session):
    play.run(play.store.fleet.heartbeat(WORKER, [], HOUR))
    return play.run(play.store.sessions.get(session.id)).note


def test_conversations_take_turns_and_each_keeps_its_order(play):
    for conversation, count in (("a", 4), ("b", 2), ("c", 1)):
        start(play, conversation, count)

    taken = take(play, 7)

    assert "".join(session.conversation for session in taken) == "abcabaa"
    assert sorted(taken, key=lambda session: session.conversation) == play.sessions
    assert take(play, 1) == [None]


def test_a_priority_leaves_every_tenth_slot_to_those_below(play):
    for priority, count in (("low", 2), ("normal", 10), ("high", 91)):
        start(play, "one", count, priority)

    taken = "".join(session.priority[0] for session in take(play, 103))

    assert taken == ("h" * 9 + "n") * 9 + "h" * 9 + "l" + "hnl"


def test_work_under_way_passes_its_own_conversations_and_a_crowd_of_new_ones(play):
    start(play, "mine", 4)
    under_way = take(play, 2)
    for number in range(5):
        start(play, f"other{number}")
    for session in under_way:
        play.release(session)

    first, one, second, another = take(play, 4)

    assert [first, second] == under_way
    assert (one.conversation, another.conversation) == ("other0", "other1")


def test_any_mix_of_work_is_given_out_as_the_model_says(play):
    chance = random.Random(0)
    for _ in range(250):
        move = chance.choice(["start"] * 4 + ["take"] * 4 + ["hand over", "cancel"])
        if move == "start":
            start(play, chance.choice("abcd"), priority=chance.choice(["high", "high", "high", "normal", "low"]))
        elif move == "take":
            take(play, 1)
        elif move == "hand over" and (running := [session for session in play.sessions if session.lease]):
            play.release(chance.choice(running))
        elif move == "cancel" and play.queue.waiting:
            session = chance.choice(list(play.queue.waiting))
            play.run(play.store.sessions.cancel(session.id))
            session.end("cancelled")
    raw.check_queue(play.dump(), play.queue)


def test_a_note_says_what_a_session_waits_behind(play):
    third, other = start(play, "a", 3), start(play, "b")
    urgent = start(play, "b", 2, "high")

    assert note(play, third) == (
        "It waits for a free slot, behind 2 turns of higher priority and 2 turns of its own conversation. "
        "It shares the slots with 1 other conversation."
    )
    assert note(play, urgent) == "It waits for a free slot, behind 1 turn of its own conversation."
    take(play, 2)
    assert note(play, other) == "It waits for a free slot. It shares the slots with 1 other conversation."
    assert note(play, urgent) is None


def test_a_priority_passes_others_in_a_rate_limits_line_but_not_those_that_have_waited_long(play):
    def place(session):
        # Each caller ahead adds half of the time between two requests.
        limits = [{"name": "provider", "ms_per_request": 1000 * HOUR}]
        verdict = play.run(
            play.store.admission.ask(session.lease, input=1, output=1, expected=1, price=None, limits=limits)
        )
        return round(verdict.seconds / HOUR * 2) - 2 if isinstance(verdict, Wait) else None

    admitted, low, normal, high = (start(play, "a", priority=each) for each in ("normal", "low", "normal", "high"))
    take(play, 4)

    assert [place(session) for session in (admitted, low, normal, high)] == [None, 0, 0, 0]
    assert [place(session) for session in (low, normal, high)] == [2, 1, 0]
    play.client.zincrby("squad:line:limit provider", -21 * 60_000, low.id)
    assert [place(session) for session in (low, normal, high)] == [0, 2, 1]


def test_a_lease_is_renewed_before_its_worker_knows_which_session_it_got(play):
    urgent, named = start(play, "a", priority="high"), start(play, "a")
    assert play.deliver(named.id) is urgent
    play.client.zadd("squad:leases", {urgent.id: 0})

    renewal = play.run(play.store.fleet.heartbeat(WORKER, [urgent.lease | {"session": named.id}], HOUR))

    assert renewal.lost == []
    assert play.client.zscore("squad:leases", urgent.id) > 0


def test_a_full_redis_gives_out_no_slot(play):
    session = start(play, "a")
    play.client.config_set("maxmemory", 1)
    claim = play.store.turns.claim(
        {"session": "any", "token": "t"}, worker="w", lease_seconds=1, lane="default", sent=0
    )
    with pytest.raises(StoreUnavailableError, match="out of memory"):
        play.run(claim)
    play.client.config_set("maxmemory", 0)
    assert take(play, 1) == [session]


def test_a_backlog_of_format_2_runs_in_order_and_shares_the_slots(play):
    start(play, "old", 3)
    for age, session in enumerate(reversed(play.sessions)):
        play.client.hdel(f"squad:session:{session.id}", "ranked")
        play.client.zadd("squad:queued:default:1", {session.id: 1000 - age})
    play.client.delete("squad:shares:default", "squad:backlog:default:normal:old", "squad:rotation:default:normal:new")
    assert note(play, play.sessions[2]) == "It waits for a free slot, behind 2 turns queued earlier."
    start(play, "old")
    start(play, "new")

    taken = []
    for token in "abcde":
        lease = {"session": "any", "token": token}
        taken.append(play.run(play.store.turns.claim(lease, worker="w", lease_seconds=HOUR, lane="default", sent=0)))

    assert [claim.session.id for claim in taken] == [play.sessions[place].id for place in (0, 4, 1, 2, 3)]
    assert not [key for key in play.dump() if key.startswith(("backlog:", "rotation:", "shares:", "queued:"))]


def test_only_the_wake_ups_that_were_lacking_for_a_whole_lease_are_replaced(play):
    def sweep(*, a_lease_later=False):
        if a_lease_later:
            play.client.hset("squad:shares:default", "lacks_since", 0)
        while play.run(play.store.fleet.sweep(HOUR)).more:
            pass
        return play.client.llen(NEW_WORK)

    start(play, "a", 230)
    assert sweep(a_lease_later=True) == 230
    play.client.rpop(NEW_WORK, 210)
    assert sweep() == 20
    # Workers have just taken these, and are about to claim.
    on_their_way = play.client.rpop(NEW_WORK, 5)

    assert sweep(a_lease_later=True) == 225
    take(play, len(on_their_way))
    assert sweep() == sweep(a_lease_later=True) == 225


def test_deleting_a_conversation_spares_the_wake_up_that_another_session_has_come_to_need(play):
    needy = start(play, "a")
    take(play, 1)
    play.release(needy)
    gone = start(play, "b", priority="high")
    play.client.delete("squad:celery:default")
    assert play.deliver(needy.id) is gone
    play.reply(gone)

    play.run(play.store.conversations.delete("b"))

    assert play.client.llen(NEW_WORK) > 0
