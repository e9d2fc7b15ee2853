"""Large values travel in pieces, only what changed is sent, and nothing is left behind."""

import asyncio
import json
from dataclasses import replace
from functools import partial

import pytest

from squad import NotFoundError, StoreError, StoreUnavailableError
from squad.core import limits
from squad.core.blobs import Blob
from squad.core.reports import Budget, Usage
from squad.store.connection import Connection
from squad.store.patches import MOST_LINKS
from squad.store.refusals import LeaseLostError
from squad.store.turns import Checkpoint
from squad.store.values import PIECE_BYTES
from tests.harness.media import noise
from tests.store.moves import FILES, TERMS, claim, crash, say, start, sweep


def uploads(play):
    return len(play.client.keys("squad:pieces:*")), play.client.zcard("squad:uploads")


def save(play, lease, writer, patch, **how):
    revision = play.run(writer.revise(patch.encode()))
    say(play, lease, "Done", files=Checkpoint("1" * 40, Blob(b"layer"), revision, ""), **how)
    writer.saved(revision)
    return revision


def test_the_largest_handoff_travels_in_pieces_and_goes_when_it_is_replaced_or_deleted(play, wire):
    conversations = play.store.conversations
    for seed in (1, 2):
        play.run(conversations.save_handoff(TERMS, "a", content := noise(limits.HANDOFF_BYTES, seed)))
        assert play.run(conversations.read_handoff(TERMS.id, "a")) == content
        assert uploads(play) == (1, 0)
    assert wire.largest() < PIECE_BYTES + 200
    assert wire.sent() < 1.1 * limits.HANDOFF_BYTES

    for path in "bcdef":
        play.run(conversations.save_handoff(TERMS, path, content))
    play.run(conversations.delete(TERMS.id))
    assert wire.count("delete") > 1
    assert play.client.keys() == [b"squad:format"]


def test_a_handoff_that_is_replaced_while_it_is_read_is_read_again(play, wire):
    conversations = play.store.conversations
    play.run(conversations.save_handoff(TERMS, "a", noise(3_000_000)))
    wire.before["read_piece"] = lambda: conversations.save_handoff(TERMS, "a", "New")
    assert play.run(conversations.read_handoff(TERMS.id, "a")) == "New"

    play.run(conversations.save_handoff(TERMS, "a", noise(3_000_000)))
    play.client.delete(*play.client.keys("squad:pieces:*"))
    with pytest.raises(StoreError, match="noeviction"):
        play.run(conversations.read_handoff(TERMS.id, "a"))


def test_a_handoff_whose_conversation_is_half_deleted_is_not_found(play):
    conversations = play.store.conversations
    for path in "abcde":
        play.run(conversations.save_handoff(TERMS, path, noise(limits.HANDOFF_BYTES)))
    assert play.run(conversations.delete_batch(TERMS.id))

    for path in "abcde":
        with pytest.raises(NotFoundError):
            play.run(conversations.read_handoff(TERMS.id, path))


def test_the_sweeper_removes_what_a_writer_that_died_left(play, wire):
    wire.before["save_handoff"] = crash
    with pytest.raises(asyncio.CancelledError):
        play.run(play.store.conversations.save_handoff(TERMS, "a", noise(3_000_000)))
    sweep(play)
    assert uploads(play) == (1, 1)

    play.client.zadd("squad:uploads", dict.fromkeys(play.client.zrange("squad:uploads", 0, -1), 0))
    sweep(play)
    assert play.client.keys() == [b"squad:format"]


def test_a_writer_that_was_taken_for_dead_sends_its_pieces_again(play, wire):
    async def lose_a_piece():
        play.client.hdel(*play.client.keys("squad:pieces:*"), 0)

    wire.before["save_handoff"] = lose_a_piece
    play.run(play.store.conversations.save_handoff(TERMS, "a", content := noise(3_000_000)))

    assert play.run(play.store.conversations.read_handoff(TERMS.id, "a")) == content
    assert uploads(play) == (1, 0)


def test_scripts_that_come_twice_keep_the_value(play, wire, monkeypatch):
    evaluate, sent = Connection._evaluate, []

    async def remembering(self, *script, **options):
        sent.append(script)
        return await evaluate(self, *script, **options)

    monkeypatch.setattr(Connection, "_evaluate", remembering)
    play.run(play.store.conversations.save_handoff(TERMS, "a", content := noise(3_000_000)))
    for script in [*sent, sent[0]]:
        play.run(evaluate(play.store.connection, *script))

    assert play.run(play.store.conversations.read_handoff(TERMS.id, "a")) == content
    assert uploads(play) == (1, 0)


def test_pieces_that_are_refused_needless_or_too_many_for_redis_go_at_once(play, wire):
    async def take_the_lease():
        play.client.hset("squad:session:a", "owner", "another")

    blob = Blob(noise(3_000_000).encode())
    start(play, "a", blobs=[blob])
    play.run(play.store.turns.attach(lease := claim(play, "a"), [blob]))
    assert uploads(play) == (1, 0)

    wire.before["attach"] = take_the_lease
    with pytest.raises(LeaseLostError):
        play.run(play.store.turns.attach(lease, [Blob(noise(3_000_000, 1).encode())]))
    assert uploads(play) == (1, 0)

    play.client.config_set("maxmemory", play.client.info()["used_memory"] + 2_500_000)
    with pytest.raises(StoreUnavailableError, match="out of memory"):
        play.run(play.store.conversations.save_handoff(TERMS, "a", noise(limits.HANDOFF_BYTES)))
    assert uploads(play) == (1, 0)
    assert play.run(play.store.conversations.blob(TERMS.id, blob.digest)) == blob.data


def test_a_step_sends_only_what_changed_and_a_steer_keeps_the_patch_of_its_turn(play, wire):
    start(play, "a", files=FILES)
    lease, writer = claim(play, "a"), play.store.workspaces.patch_writer(TERMS.id, "")
    save(play, lease, writer, "+a small patch\n")
    chain = save(play, lease, writer, first := noise(1_500_000), answered=True).chain
    assert play.client.memory_usage("squad:outbox:a") < 2000

    play.run(play.store.sessions.message("a", "More"))
    lease, writer, patch = claim(play, "a"), play.store.workspaces.patch_writer(TERMS.id, chain), first
    wire.scripts.clear()
    for step in range(MOST_LINKS - 3):
        save(play, lease, writer, patch := f"{patch[: step * 9999]}+é{step}\n{patch[step * 9999 :]}")
    assert wire.sent() < MOST_LINKS * 2500

    # The large link is not the first, so it is sent once more when the chain is first shortened.
    for step in range(2 * MOST_LINKS):
        patch = f"+{step}\n{patch}"
        assert len(save(play, lease, writer, patch).links) <= MOST_LINKS
    assert wire.sent() < len(patch)
    assert play.run(play.store.sessions.get("a")).patch == patch

    assert len(save(play, lease, writer, "", answered=True).links) == 1
    steers, _ = play.run(play.store.mailboxes.peek(TERMS.mailbox, 5))
    assert [steer.report.patch for steer in steers] == [first, ""]
    assert wire.largest() < PIECE_BYTES + 200


def test_a_plain_patch_of_an_older_format_is_read_until_a_step_replaces_it(play):
    start(play, "a", files=FILES)
    play.client.set("squad:patch:a", old := noise(20_000))
    say(play, claim(play, "a"), "Done", answered=True)
    assert play.run(play.store.sessions.get("a")).patch == old

    play.run(play.store.sessions.message("a", "More"))
    save(play, claim(play, "a"), play.store.workspaces.patch_writer(TERMS.id, ""), "+new\n", answered=True)

    steers, _ = play.run(play.store.mailboxes.peek(TERMS.mailbox, 5))
    assert [steer.report.patch for steer in steers] == [old, "+new\n"]
    assert not play.client.exists("squad:patch:a")


def test_a_session_that_is_deleted_while_its_patch_is_read_is_not_found(play, wire):
    start(play, "a", files=FILES)
    save(play, claim(play, "a"), play.store.workspaces.patch_writer(TERMS.id, ""), "+new\n", answered=True)
    wire.before["read_blob"] = lambda: play.store.conversations.delete(TERMS.id)

    with pytest.raises(NotFoundError):
        play.run(play.store.sessions.get("a"))


@pytest.mark.parametrize("awaited", ["report", "steer"])
def test_a_wait_rides_out_an_outage_that_begins_as_the_patch_is_read(play, wire, monkeypatch, awaited):
    async def outage():
        raise StoreUnavailableError("Redis has been away for longer than one call waits.")

    monkeypatch.setattr("squad.store.connection._POLL_SECONDS", 0.01)
    start(play, "a", files=FILES)
    save(play, claim(play, "a"), play.store.workspaces.patch_writer(TERMS.id, ""), "+new\n", answered=True)
    wire.before["read_blob"] = outage

    if awaited == "report":
        assert play.run(play.store.sessions.wait("a", 30)).patch == "+new\n"
    else:
        assert [each.report.patch for each in play.run(play.store.mailboxes.receive(TERMS.mailbox, 5, 30))] == [
            "+new\n"
        ]
    assert not wire.before


def test_the_edits_of_a_tree_come_whole_a_page_at_a_time(play, wire):
    start(play, "root")
    root, path = claim(play, "root"), noise(200_000)
    for id in "abc":
        start(play, id, actor=root | {"position": 1})
        note = partial(play.store.edits.note, claim(play, id))
        play.run(note("open", id="1", root="/project", path=path, is_background=False))
        play.run(note("before", tree="old"))
        play.run(note("after", Blob(id.encode(), id), tree="new"))

    found = play.run(play.store.edits.read("root"))

    assert sorted((edit.session, edit.path) for edit in found.edits) == [(id, path) for id in "abc"]
    assert (found.layers, wire.count("edits")) == ({"root": [], "a": ["a"], "b": ["b"], "c": ["c"]}, 2)


def test_a_large_backlog_is_surveyed_a_page_at_a_time(play, wire):
    async def start_all():
        await asyncio.gather(*(play.starting(id, TERMS.id) for id in ids))

    ids = [f"s{number}" for number in range(1100)]
    play.run(start_all())
    start(play, "held")
    claim(play, "held")
    believed = dict.fromkeys([*ids[1:], "gone"], "queued 1") | {ids[-1]: "waiting 1"}

    found, more = play.run(play.store.fleet.survey(believed))
    statuses = {id: each and (each.status, each.worker) for id, each in found.items()}
    queued = dict.fromkeys([ids[0], ids[-1]], ("queued", None))
    assert (statuses, more) == ({"held": ("running", "worker"), "gone": None} | queued, False)

    found, more = play.run(play.store.fleet.survey({}))
    assert (len(found), more, wire.largest() < 50_000) == (1001, True, True)


def test_long_tasks_and_answers_come_whole_a_page_at_a_time(play, wire):
    texts = {id: (f'"é"\n{noise(200_000)}{id}', f'{id}"é"\n{noise(100_000, 1)}') for id in "abcde"}
    for id, (task, answer) in texts.items():
        start(play, id, task)
        say(play, claim(play, id), answer, answered=True, output=json.dumps(answer))
    assert play.client.memory_usage("squad:outbox:a") < 300_000

    steers, others = play.run(play.store.mailboxes.peek(TERMS.mailbox, 4))
    lent, rest = play.run(play.store.mailboxes.lend(TERMS.mailbox, "wait", 4, 60))
    reports = play.run(play.store.sessions.of_conversation(TERMS.id))

    assert {report.id: (report.task, report.text) for report in reports} == texts
    assert [report.output for report in reports] == [answer for _, answer in texts.values()]
    assert ([steer.report for steer in steers], others) == (reports[:4], 1)
    assert (lent, rest) == (steers[:1], 4)
    assert wire.largest() < 450_000


@pytest.mark.parametrize("character", ["a", "é", "🙂"])
def test_a_steer_is_cut_after_exactly_its_limit(play, character):
    whole = character * limits.STEER_CHARACTERS
    for id, answer in {"fits": whole, "over": whole + character}.items():
        start(play, id)
        say(play, claim(play, id), answer, answered=True)

    (fits, over), _ = play.run(play.store.mailboxes.peek(TERMS.mailbox, 2))
    assert f"\n\n{whole}\n\nSession ID" in fits.text
    assert f"\n\n{whole}\n[Cut at" in over.text


@pytest.mark.parametrize("keeps_sums", [True, False])
def test_a_conversations_new_budget_counts_what_it_has_spent(play, keeps_sums):
    start(play, "a")
    if not keeps_sums:
        play.client.hdel("squad:conversation:talk", "requests", "tokens", "nanodollars")
    lease = claim(play, "a")
    for _ in range(2):
        say(play, lease, "Done", usage=Usage(requests=1, input_tokens=10, output_tokens=5, cost=0.25))

    play.run(play.store.conversations.save_handoff(replace(TERMS, budget=Budget(requests=9)), "a", "A"))

    spent = json.loads(play.client.hget("squad:budgets:talk", "conversation"))["spent"]
    assert spent == {"requests": 2, "tokens": 30, "nanodollars": 500_000_000}
