"""Transcripts and event logs that are too large for one reply, and how little room they take."""

import argparse
import inspect
import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from squad.core.messages import result_message
from squad.core.tool import ToolResult
from squad.store.connection import Connection
from squad.store.conversations import Terms
from squad.store.event_log import EventReader, latest_events
from squad.store.packing import pack, unpack
from squad.store.sessions import NewSession
from squad.store.turns import new_lease
from tests.store.players import SPEC

MIB = 2**20
TALK = Terms("talk")
CODE = inspect.getsource(argparse).split("\n")
LINE = st.text("019\t\r\\é ", max_size=4)


def result(text):
    return result_message("call", ToolResult.success(text))


def file_page(first, count):
    return "\n".join(f"{number}\t{CODE[number]}" for number in range(first, first + count))


def claim(play, id):
    lease = new_lease(id, "task")
    return lease, play.run(play.store.turns.claim(lease, worker="w", lease_seconds=60, lane="default", sent=0))


def running(play, id):
    play.run(play.starting(id, "talk"))
    return claim(play, id)[0]


def events_of(play, id):
    async def read():
        reader = EventReader(play.store.connection, id, id, 0, descendants=False, follow=False, text=True)
        return [event async for event in reader.read()]

    return play.run(read())


@pytest.fixture
def replies(monkeypatch):
    """The size of the raw values in each script's reply."""
    sizes, run = [], Connection._evaluate

    async def measured(*arguments, **options):
        reply = await run(*arguments, **options)
        sizes.append(sum(map(len, reply[1])))
        return reply

    monkeypatch.setattr(Connection, "_evaluate", measured)
    return sizes


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(0, 10**9), st.lists(LINE, max_size=5), st.lists(LINE, max_size=5))
@example(9, ["", "10\t"], ["", "12\tnot the next line"])
def test_a_result_comes_back_as_it_was_however_its_lines_are_numbered(first, numbered, others):
    lines = [f"{number}\t{line}" for number, line in enumerate(["x" * 600, *numbered], first)]
    message = result("\n".join([*lines, *others]))
    assert unpack(pack(message)) == message


@pytest.mark.parametrize("padding", ["", "x" * 9000], ids=["short", "long"])
@pytest.mark.parametrize("start", ["", "1\t", "01\t", "\u0661\t", "999999999\t"])
def test_odd_text_comes_back_as_it_was_but_for_lone_surrogates(start, padding):
    odd = f"{start}\0\r\n2\t\xff\ufeff\r3\t\u2028\x85\n3\t3\t🙂\n\n4\t\\n{padding}\n5\t"
    for text, kept in [(odd, odd), (f"{odd}\ud83d\n6\t\ude42", f"{odd}?\n6\t?")]:
        assert unpack(pack(result(text))) == result(kept)
        assert unpack(pack({"role": "assistant", "content": text})) == {"role": "assistant", "content": kept}


def test_long_odd_text_comes_back_in_reports_steers_and_handoffs(play):
    text, store = "1\t\0\r\n2\t\xffsquad:z\xfffirst_message\xff\u2028🙂\\" * 400, play.store
    play.run(store.sessions.start(NewSession("s", text, "label", "preset", "model", SPEC, [], queue="default"), TALK))
    play.run(
        store.turns.record(claim(play, "s")[0], 1, [{"role": "assistant", "content": text}], text=text, answered=True)
    )
    play.run(store.conversations.save_handoff(TALK, "a", text))

    (steer,) = play.run(store.mailboxes.receive(TALK.mailbox, 1, 0))
    assert steer.report == play.run(store.sessions.get("s"))
    assert (steer.report.task, steer.report.text, text in steer.text) == (text, text, True)
    assert [message["content"] for message in play.run(store.sessions.transcript("s"))] == [text, text]
    assert play.run(store.conversations.read_handoff(TALK.id, "a")) == text


def test_code_takes_under_a_third_of_its_size_in_redis(play):
    lease, pages = running(play, "s"), [result(file_page(first, 300)) for first in range(1, 2400, 300)]
    play.run(play.store.turns.record(lease, 1, pages))

    assert play.client.memory_usage("squad:transcript:s", samples=0) < len(json.dumps(pages)) / 3
    assert play.run(play.store.forks.original("s")).messages[1:] == pages


def test_compressed_replies_are_counted_and_their_text_is_filled_in(play):
    lease, reply = running(play, "s"), {"role": "assistant", "content": "Words. " * 200}
    step = [reply, result(file_page(1, 100))]
    event = {"type": "reply", "text": "Words.", "usage": {}, "unstreamed": 5}
    play.run(play.store.turns.record(lease, 1, step * 3, events=[event]))

    assert [entry.step for entry in play.run(play.store.transcripts.page("s", 4, 10)).entries] == [2, 3, 3]
    assert events_of(play, "s")[-2].text == reply["content"]


def test_a_page_is_bounded_by_its_size_after_decompression(play):
    play.run(play.store.turns.record(running(play, "s"), 1, [result("x" * MIB)] * 5))
    assert len(play.run(play.store.transcripts.page("s", 1, 5)).entries) == 2


def test_a_long_transcript_comes_whole_and_in_pages_to_every_reader(play, replies):
    lease, texts = running(play, "s"), [letter * (MIB * 2 // 3) for letter in "abcde"]
    steps = [{"role": "assistant", "content": str(number)} for number in range(1200)]
    for text in texts:
        play.run(play.store.sessions.message("s", text))
    news = play.run(play.store.turns.record(lease, 1, steps)).news
    rest = play.run(play.store.turns.record(lease, 1 + len(steps) + len(news), steps[:1])).news
    play.run(play.store.turns.release(lease))

    sent = [{"role": "user", "content": text} for text in texts]
    assert (news, rest) == (sent[:3], sent[3:]), "a step takes in about 2 MiB of unread messages"
    whole = [{"role": "user", "content": "task s"}, *steps, *news, steps[0], *rest]
    assert claim(play, "s")[1].messages == whole
    assert play.run(play.store.sessions.transcript("s")) == whole
    assert play.run(play.store.forks.original("s")).messages == whole
    assert MIB < max(replies) < 2 * MIB


def test_a_log_of_large_events_comes_whole_and_in_pages(play, replies):
    lease, pieces = running(play, "s"), [f"{number:050000}" for number in range(45)]
    play.run(play.store.turns.notice(lease, [{"type": "text", "offset": 0, "text": piece} for piece in pieces]))

    assert [event.text for event in events_of(play, "s") if event.type == "text"] == pieces
    assert max(replies) < MIB


def test_the_latest_events_of_many_talkative_sessions_take_several_scripts(play, replies):
    for id in "abc":
        said = {"type": "notice", "kind": id, "text": '"type":"text"'}
        play.run(play.store.turns.notice(running(play, id), [said, *[{"type": "text", "text": "."}] * 1100]))
    replies.clear()

    latest = play.run(latest_events(play.store.connection, [*"abc", "unknown"]))
    assert {id: event.kind for id, event in latest.items()} == {id: id for id in "abc"}
    assert len(replies) == 3
