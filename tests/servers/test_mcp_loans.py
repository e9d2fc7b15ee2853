"""Waits that different servers answer, in orders of events that real servers cannot be made to keep."""

import asyncio

import pytest

from squad.client.loans import Loan
from squad.client.producer import Producer


@pytest.fixture
def play(hub, squad, model):
    """Runs a scenario on a conversation that holds two steers."""
    model.script = ["Done."]
    steers = [f"{squad.start('Go').wait().id}-1" for _ in range(2)]

    async def run(scenario):
        options = {"cwd": hub.workspace, "model": None, "project_files": False, "retention": None}
        producer = Producer(hub.redis.url, conversation=squad.conversation, **options)
        mailboxes, mailbox = (await producer.store()).mailboxes, producer.terms.mailbox

        async def wait(loan, seconds=0, most=2):
            taken, running = await loan.deliver(mailboxes, mailbox, seconds, lambda held: held[:most])
            return [steer.id for steer in taken], running

        try:
            await scenario(
                steers, wait, lambda name, **how: mailboxes.cancel_wait(mailbox, name + mailbox, **how), mailbox
            )
        finally:
            await producer.close()

    return lambda scenario: asyncio.run(run(scenario))


def test_what_a_wait_does_not_send_goes_to_the_next_at_once(play, squad):
    async def scenario(steers, wait, cancel, mailbox):
        small, unheard, last = (Loan(None, 60) for _ in range(3))
        assert await wait(small, most=1) == (steers[:1], 1)
        await small.end(was_sent=True)
        assert await wait(unheard) == (steers[1:], 0)
        assert await wait(last) == ([], 1)
        waiting = asyncio.create_task(wait(last, 30))
        await unheard.end(was_sent=False)
        assert await waiting == (steers[1:], 0)
        await last.end(was_sent=True)

    play(scenario)
    assert list(squad.steers()) == []


def test_a_loan_that_ran_out_is_anothers_which_its_first_holder_cannot_end(play):
    async def scenario(steers, wait, cancel, mailbox):
        frozen, second, third = Loan(None, 0), Loan(None, 60), Loan(None, 60)
        assert await wait(frozen) == await wait(second) == (steers, 0)
        await frozen.end(was_sent=False)
        assert await wait(third) == ([], 2)

    play(scenario)


@pytest.mark.parametrize("take_back", [True, False])
@pytest.mark.parametrize("moment", ["before", "lent", "sent"])
def test_a_cancellation_at_any_moment_loses_and_doubles_nothing(play, moment, take_back):
    async def scenario(steers, wait, cancel, mailbox):
        async def reach(now):
            for _ in range(2 if now == moment else 0):
                await cancel("first", take_back=take_back)

        first = Loan("first" + mailbox, 60)
        await reach("before")
        assert await wait(first) == (([], 2) if moment == "before" else (steers, 0))
        await reach("lent")
        await first.end(was_sent=True)
        await reach("sent")
        again, running = await wait(Loan(None, 60))
        assert (sorted(again), running) == (sorted(steers) if take_back or moment == "before" else [], 0)

    play(scenario)
