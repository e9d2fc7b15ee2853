"""A message that asks for a steer gets one, even if it arrives while a silent turn is being stopped."""

import pytest

from squad.store.conversations import Terms

MAILBOX = Terms("talk").mailbox


@pytest.fixture
def stopping(play):
    play.run(play.starting("s", "talk", notify=False))
    session = play.started("s", "talk", notify=False)
    play.claim(session)
    play.run(play.store.sessions.cancel("s"))
    play.run(play.store.sessions.message("s", "Tell me how this ends.", notify=True))
    return session


def test_a_reader_waits_for_the_next_turn(play, stopping):
    assert play.run(play.store.mailboxes.peek(MAILBOX, 0)) == ([], 1)


def test_a_second_cancel_is_reported(play, stopping):
    play.run(play.store.sessions.cancel("s"))
    play.run(play.store.turns.release(stopping.lease))

    steers = play.run(play.store.mailboxes.receive(MAILBOX, 10, 0))

    assert [steer.report.status for steer in steers] == ["cancelled"]
    assert play.run(play.store.mailboxes.peek(MAILBOX, 0)) == ([], 1)
