"""However many messages, sessions or handoffs wait, each script takes only a few, and none is lost."""

import asyncio
import json
from contextlib import suppress

import pytest

from squad import StoreError
from squad.archive import open_archive
from squad.core import limits
from squad.store.archive_chores import Chores
from squad.store.archive_reader import ArchiveReader
from squad.store.fleet import WorkerInfo
from squad.store.turns import new_lease
from tests.harness import until
from tests.store.moves import FILES, TERMS, claim, crash, say, start, sweep
from tests.store.players import FAILURE

TEXTS = [str(number) * limits.TEXT_BYTES for number in range(7)]
BULK = [json.dumps({"role": "user", "content": "x" * limits.TEXT_BYTES})] * 33


def test_attempts_at_a_very_long_task_begin_a_few_at_a_time_and_all_run_at_once(play, wire):
    start(play, "a", task := "x" * limits.TEXT_BYTES, attempts=["model"] * 10, at_once=9, files=FILES)
    assert wire.count("stop_more") >= 4

    assert [bool(claim(play, "a")) for _ in range(10)] == [True] * 9 + [False]
    attempts = play.run(play.store.sessions.get("a")).attempts
    assert [attempt.status for attempt in attempts] == ["running"] * 9
    assert play.run(play.store.sessions.transcript(attempts[-1].id)) == [{"role": "user", "content": task}]

    wire.scripts.clear()
    play.run(play.store.sessions.message("a", task))
    assert wire.count("stop_more") >= 4
    assert [play.client.llen(f"squad:unread:{attempt.id}") for attempt in attempts] == [1] * 9


def test_a_backlog_of_long_messages_is_read_a_few_at_a_time_and_a_cancel_keeps_the_rest_in_order(play, wire):
    start(play, "a")
    texts = [str(number) * limits.TEXT_BYTES for number in range(9)]
    for text in texts:
        play.run(play.store.sessions.message("a", text))

    lease = claim(play, "a")
    assert play.client.llen("squad:unread:a") == 7
    say(play, lease, "Done", answered=True)
    assert play.client.llen("squad:unread:a") == 5
    play.run(play.store.sessions.cancel("a"))
    play.run(play.store.turns.release(lease))

    assert (play.run(play.store.sessions.get("a")).status, wire.count("stop_more") >= 2) == ("cancelled", True)
    said = [message["content"] for message in play.run(play.store.sessions.transcript("a"))]
    assert said == ["Go", *texts[:2], "Done", *texts[2:]]


def test_an_attempt_that_wins_before_it_hears_a_message_goes_on_under_the_timeout(play, wire):
    async def die():
        raise StoreError("The sender died.")

    start(play, "a", attempts=["model"] * 3, at_once=3, files=FILES, timeout=600)
    leases = {lease["session"]: lease for lease in [claim(play, "a") for _ in range(3)]}
    last = play.run(play.store.sessions.get("a")).attempts[-1].id
    wire.before["stop_more"] = die
    with pytest.raises(StoreError, match="sender died"):
        play.run(play.store.sessions.message("a", "x" * limits.TEXT_BYTES))
    assert play.client.llen(f"squad:unread:{last}") == 0

    say(play, leases[last], "Done", answered=True)

    assert play.client.hget("squad:session:a", "winner") and play.client.llen(f"squad:unread:{last}") == 1
    assert play.client.zscore("squad:deadlines", "a")


def test_an_attempt_that_begins_late_hears_a_backlog_a_few_at_a_time_and_in_order(play, wire):
    start(play, "a", attempts=["model"] * 2, at_once=1, files=FILES)
    texts = [str(number) * limits.TEXT_BYTES for number in range(7)]
    for text in texts:
        play.run(play.store.sessions.message("a", text))

    play.run(play.store.sessions.cancel(play.run(play.store.sessions.get("a")).attempts[0].id))

    late = play.run(play.store.sessions.get("a")).attempts[1].id
    assert play.client.llen(f"squad:unread:{late}") == 5
    play.run(play.store.sessions.cancel("a"))
    assert [message["content"] for message in play.run(play.store.sessions.transcript(late))] == ["Go", *texts]


def test_a_backlog_of_short_messages_is_read_some_at_a_time(play):
    start(play, "a")
    play.client.rpush("squad:unread:a", *[json.dumps({"role": "user", "content": "Hi"})] * 3000)

    claim(play, "a")

    assert play.client.llen("squad:unread:a") == 3000 - 2048


@pytest.mark.parametrize("finisher", ["caller", "sweeper", "claims"])
def test_a_wide_tree_is_cancelled_a_few_sessions_at_a_time(play, wire, finisher):
    start(play, "root")
    lease, children = claim(play, "root"), [f"child{number}" for number in range(30)]
    for id in children:
        start(play, id, actor=lease | {"position": 1})
    say(play, lease, "Waiting", answered=True)

    if finisher == "caller":
        assert play.run(play.store.sessions.cancel("root")).status == "cancelled"
    else:
        wire.before["stop_more"] = crash
        with pytest.raises(asyncio.CancelledError):
            play.run(play.store.sessions.cancel("root"))
        assert play.client.zcard("squad:index:status:cancelled") == 5
    if finisher == "claims":
        assert not any(claim(play, id) for id in children)
        assert play.client.zcard("squad:index:status:cancelled") == 31
    if finisher != "caller":
        sweep(play)

    assert {report.status for report in play.run(play.store.sessions.of_conversation(TERMS.id))} == {"cancelled"}
    assert play.client.llen("squad:transcript:root") == 2 + len(children)
    assert not play.client.exists("squad:stopping")


def send(play, id, texts):
    for text in texts:
        play.run(play.store.sessions.message(id, text))


def told(play, id):
    return [message["content"] for message in play.run(play.store.sessions.transcript(id))]


def most_moves(play, operation):
    """The most messages that one of its scripts moves singly."""
    with play.client.monitor() as monitor:
        play.run(operation)
        play.client.echo("over")
        counts = []
        while (command := monitor.next_command()["command"]) != "ECHO over":
            counts += [0] * command.startswith("EVALSHA")
            counts[-1:] = [count + command.startswith("LMOVE") for count in counts[-1:]]
    return max(counts)


@pytest.mark.parametrize("may_rename", [True, False])
def test_a_backlog_that_came_during_a_stop_gets_the_next_turn(play, may_rename):
    play.client.execute_command("ACL", "SETUSER", "default", "+renamenx" if may_rename else "-renamenx")
    start(play, "a")
    lease = claim(play, "a")
    play.run(play.store.sessions.cancel("a"))
    send(play, "a", TEXTS)

    assert (most_moves(play, play.store.turns.release(lease)) <= 3) == may_rename

    assert (play.run(play.store.sessions.get("a")).status, told(play, "a")) == ("queued", ["Go"])
    play.run(play.store.sessions.cancel("a"))
    assert told(play, "a") == ["Go", *TEXTS]


def test_a_second_cancel_ends_the_backlog_before_it_and_not_a_message_after_it(play):
    start(play, "a")
    lease = claim(play, "a")
    send(play, "a", ["Before"])
    play.run(play.store.sessions.cancel("a"))
    send(play, "a", TEXTS)

    assert most_moves(play, play.store.sessions.cancel("a")) <= 3
    send(play, "a", ["After"])
    assert most_moves(play, play.store.turns.release(lease)) <= 4

    assert told(play, "a") == ["Go", "Before", *TEXTS]
    assert claim(play, "a") and told(play, "a")[-1] == "After"


@pytest.mark.parametrize("after", [[], ["After"]])
def test_a_parents_cancel_ends_the_rest_of_a_childs_backlog(play, after):
    start(play, "root")
    start(play, "child", actor=claim(play, "root") | {"position": 1})
    lease = claim(play, "child")
    play.run(play.store.sessions.cancel("child"))
    send(play, "child", TEXTS[:3])
    for id in ("child", "root"):
        play.run(play.store.sessions.cancel(id))
    send(play, "child", after)

    play.run(play.store.turns.release(lease))

    assert play.run(play.store.sessions.get("child")).status == ("queued" if after else "cancelled")
    assert told(play, "child") == ["Go", *TEXTS[:3]]


def test_attempts_end_with_the_last_of_them_even_if_that_had_a_backlog(play, wire):
    start(play, "a", attempts=["model"] * 2, at_once=2, files=FILES)
    first, last = claim(play, "a"), claim(play, "a")
    play.run(play.store.turns.release(first, FAILURE))
    send(play, "a", TEXTS[:2])
    wire.before["stop_more"] = crash
    with suppress(asyncio.CancelledError):
        play.run(play.store.turns.release(last, FAILURE))
    wire.before.clear()

    send(play, "a", ["Try again"])

    assert [attempt.status for attempt in play.run(play.store.sessions.get("a")).attempts] == ["queued"] * 2


def test_a_backlog_that_came_during_a_failed_check_gets_the_next_turn(play):
    start(play, "a")
    say(play, lease := claim(play, "a"), "Done", answered=True, has_check=True)
    send(play, "a", TEXTS)

    assert most_moves(play, play.checking(lease, passed=False, could_start=False)) <= 3

    assert (play.run(play.store.sessions.get("a")).status, told(play, "a")) == ("queued", ["Go", "Done"])
    play.run(play.store.sessions.cancel("a"))
    assert told(play, "a") == ["Go", "Done", *TEXTS]


def test_an_attempt_whose_check_cannot_start_keeps_its_backlog_and_gets_no_turn(play):
    start(play, "a", attempts=["model"] * 2, at_once=1, files=FILES)
    say(play, lease := claim(play, "a"), "Done", answered=True, has_check=True)
    send(play, "a", TEXTS)

    assert most_moves(play, play.checking(lease, passed=False, could_start=False)) <= 4

    report = play.run(play.store.sessions.get("a"))
    assert (report.finish_reason, [attempt.status for attempt in report.attempts]) == ("check", ["failed"])
    assert told(play, lease["session"]) == ["Go", "Done", *TEXTS]


@pytest.mark.parametrize("finisher", ["caller", "sweeper"])
def test_attempts_hear_a_backlog_that_came_while_they_were_stopped(play, wire, finisher):
    start(play, "a", attempts=["model"] * 2, at_once=1, files=FILES)
    lease = claim(play, "a")
    play.run(play.store.sessions.cancel("a"))
    send(play, "a", TEXTS)

    if finisher == "caller":
        assert most_moves(play, play.store.turns.release(lease)) <= 4
    else:
        wire.before["stop_more"] = crash
        with pytest.raises(asyncio.CancelledError):
            play.run(play.store.turns.release(lease))
        assert play.run(play.store.sessions.get("a")).status == "waiting"
        sweep(play)

    assert [attempt.status for attempt in play.run(play.store.sessions.get("a")).attempts] == ["queued"]
    play.run(play.store.sessions.cancel("a"))
    assert told(play, "a") == told(play, lease["session"]) == ["Go", *TEXTS]


@pytest.mark.parametrize("older", [[], ["older.md"]])
def test_many_handoffs_are_listed_a_page_at_a_time_unless_an_earlier_format_saved_one(play, wire, older):
    async def save_all():
        await asyncio.gather(*(play.store.conversations.save_handoff(TERMS, path, "A") for path in paths))

    for path in older:
        play.client.hset("squad:handoffs:talk", path, "Plain")
    paths = [f"notes/{number}.md" for number in range(2001)]
    play.run(save_all())

    assert play.run(play.store.conversations.handoffs(TERMS.id)) == sorted([*older, *paths])
    assert wire.count("list_handoffs") == (1 if older else 2)
    play.run(play.store.conversations.delete(TERMS.id))
    assert play.client.keys("*talk*") == []


@pytest.mark.parametrize("then", ["the next worker", "a reader"])
def test_a_worker_may_die_before_it_has_freed_all_of_a_large_archived_tree(play, wire, tmp_path, then):
    async def do_chores():
        for chore in (await chores.take(10))[0]:
            await chores.do(chore)

    async def die_at_the_next():
        wire.before["archive_drop"] = crash

    def is_archived():
        play.client.zadd("squad:chores", {"tree root": 0})
        with suppress(asyncio.CancelledError):
            play.run(do_chores())
        return play.client.hexists("squad:session:root", "archived")

    connection, archive = play.store.connection, open_archive((tmp_path / "archive").as_uri(), {})
    connection.archive = ArchiveReader(connection, archive)
    chores = Chores(connection, archive, after_seconds=0.001, claim_seconds=600)
    play.run(chores.check())
    start(play, "root")
    start(play, "child", actor=(lease := claim(play, "root")) | {"position": 1})
    play.run(play.store.sessions.cancel("root"))
    play.run(play.store.turns.release(lease))
    play.client.rpush("squad:transcript:root", *BULK)
    before = [play.run(play.store.sessions.transcript(id)) for id in ("root", "child")]
    wire.before["archive_drop"] = die_at_the_next

    until(is_archived)

    assert play.client.keys("squad:transcript:*") == [b"squad:transcript:child"]
    if then == "the next worker":
        assert is_archived() and not play.client.keys("squad:transcript:*")
    assert [play.run(play.store.sessions.transcript(id)) for id in ("root", "child")] == before


def test_large_transcripts_are_deleted_a_few_at_a_time(play, wire):
    for id in "abc":
        start(play, id)
        play.run(play.store.sessions.cancel(id))
    play.client.rpush("squad:transcript:b", *BULK)

    assert play.run(play.store.conversations.delete_batch(TERMS.id))
    assert play.client.keys("squad:transcript:*") == [b"squad:transcript:a"]
    assert not play.run(play.store.conversations.delete_batch(TERMS.id))
    assert not play.client.keys("squad:transcript:*")


def test_a_user_who_may_not_ask_for_sizes_can_still_delete(play):
    start(play, "a")
    play.run(play.store.sessions.cancel("a"))
    play.client.execute_command("ACL", "SETUSER", "default", "-memory")

    assert not play.run(play.store.conversations.delete_batch(TERMS.id))
    assert not play.client.keys("squad:transcript:*")


def test_a_heartbeat_judges_every_one_of_many_leases(play, wire):
    start(play, "a")
    held, gone = claim(play, "a"), [new_lease(f"gone{number}", "task") for number in range(800)]
    play.run(play.store.sessions.cancel("a"))
    worker = WorkerInfo(id="worker", version="0", queues=("a",), routes=())

    renewal = play.run(play.store.fleet.heartbeat(worker, [*gone, held], 600))

    assert (renewal.lost, renewal.stopped) == ([lease["token"] for lease in gone], [held["token"]])
    assert wire.count("heartbeat") == 3
