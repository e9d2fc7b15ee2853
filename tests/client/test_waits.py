"""An outside parent's waits, in orders of events that real hosts and servers cannot be made to keep."""

import asyncio
import itertools

import pytest

from squad.client.loans import Loan
from squad.client.producer import Producer
from squad.client.receipts import Receipts
from tests.harness import Fleet


@pytest.fixture(scope="module")
def idle(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("waits")) as fleet:
        yield fleet


class Mailbox:
    """A conversation's, which holds two steers."""

    def __init__(self, fleet):
        self._fleet, self.squad = fleet, fleet.squad()
        agents = [self.squad.start("Go") for _ in range(2)]
        for agent in agents:
            agent.cancel()
        self.steers = [f"{agent.id}-1" for agent in agents]

    def play(self, scenario):
        async def run():
            options = {"cwd": self._fleet.workspace, "model": None, "project_files": False, "retention": None}
            producer = Producer(self._fleet.redis.url, conversation=self.squad.conversation, **options)
            self.store, self._terms = (await producer.store()).mailboxes, producer.terms
            try:
                await scenario(self.steers, self._wait, self._cancel)
            finally:
                await producer.close()

        asyncio.run(run())

    async def _wait(self, deliver, seconds=0, most=2, through=None):
        taken, running = await deliver(through or self.store, self._terms.mailbox, seconds, lambda held: held[:most])
        return [steer.id for steer in taken], running

    async def _cancel(self, wait, *, take_back):
        await self.store.cancel_wait(self._terms, wait, take_back=take_back)


@pytest.fixture
def mailbox(idle):
    return Mailbox(idle)


def test_what_a_wait_does_not_send_goes_to_the_next_at_once(mailbox):
    async def scenario(steers, wait, cancel):
        small, unheard, last = (Loan(None, 60) for _ in range(3))
        assert await wait(small.deliver, most=1) == (steers[:1], 1)
        await small.end(was_sent=True)
        assert await wait(unheard.deliver) == (steers[1:], 0)
        assert await wait(last.deliver) == ([], 1)
        waiting = asyncio.create_task(wait(last.deliver, 30))
        await unheard.end(was_sent=False)
        assert await waiting == (steers[1:], 0)
        await last.end(was_sent=True)

    mailbox.play(scenario)
    assert list(mailbox.squad.steers()) == []


def test_waits_leave_no_key_behind_a_deleted_conversation(mailbox, idle):
    async def scenario(steers, wait, cancel):
        sent, unended = Loan("sent", 60), Loan("unended", 60)
        await wait(sent.deliver, most=1)
        await sent.end(was_sent=True)
        await wait(unended.deliver)
        await cancel("early", take_back=True)
        assert idle.redis.client.hlen(f"squad:waits:conversation:{mailbox.squad.conversation}") == 3
        await asyncio.to_thread(mailbox.squad.delete)
        await unended.end(was_sent=True)
        await cancel("sent", take_back=True)

    mailbox.play(scenario)
    assert [key for key in idle.redis.all_keys() if mailbox.squad.conversation in key] == []


def test_a_full_redis_still_hands_over_its_steers(mailbox, idle):
    async def scenario(steers, wait, cancel):
        loan = Loan("first", 60)
        assert await wait(loan.deliver) == (steers, 0)
        await loan.end(was_sent=True)

    idle.redis.client.config_set("maxmemory", 1)
    try:
        mailbox.play(scenario)
    finally:
        idle.redis.client.config_set("maxmemory", 0)


def test_a_loan_that_ran_out_is_anothers_which_its_first_holder_cannot_end(mailbox):
    async def scenario(steers, wait, cancel):
        frozen, second, third = Loan(None, 0), Loan(None, 60), Loan(None, 60)
        assert await wait(frozen.deliver) == await wait(second.deliver) == (steers, 0)
        await frozen.end(was_sent=False)
        assert await wait(third.deliver) == ([], 2)

    mailbox.play(scenario)


@pytest.mark.parametrize("take_back", [True, False])
@pytest.mark.parametrize("moment", ["before", "lent", "sent"])
def test_a_cancellation_at_any_moment_loses_and_doubles_nothing(mailbox, moment, take_back):
    async def scenario(steers, wait, cancel):
        async def reach(now):
            for _ in range(2 if now == moment else 0):
                await cancel("first", take_back=take_back)

        first = Loan("first", 60)
        await reach("before")
        assert await wait(first.deliver) == (([], 2) if moment == "before" else (steers, 0))
        await reach("lent")
        await first.end(was_sent=True)
        await reach("sent")
        again, running = await wait(Loan(None, 60).deliver)
        assert (sorted(again), running) == (sorted(steers) if take_back or moment == "before" else [], 0)

    mailbox.play(scenario)


class Stalling:
    """The real mailboxes. A wait's read with this number is held up for good, as by an outage."""

    def __init__(self, mailboxes, stalled_read):
        self._mailboxes, self._reads, self._stalled_read = mailboxes, itertools.count(1), stalled_read
        self.acknowledge, self.watch, self.stalled = mailboxes.acknowledge, mailboxes.watch, asyncio.Event()

    async def peek(self, mailbox, count, **options):
        if next(self._reads) == self._stalled_read:
            self.stalled.set()
            await asyncio.Future()
        return await self._mailboxes.peek(mailbox, count, **options)


@pytest.mark.parametrize("stalled_read", [1, 2])
def test_in_one_process_no_wait_acknowledges_what_another_has_yet_to_return(mailbox, stalled_read):
    async def scenario(steers, wait, cancel):
        receipts, slow = Receipts(), Stalling(mailbox.store, stalled_read)
        first = asyncio.create_task(wait(receipts.delivery("first"), through=slow))
        stalled = asyncio.create_task(slow.stalled.wait())
        await asyncio.wait((first, stalled), return_when=asyncio.FIRST_COMPLETED)
        got, _ = await wait(receipts.delivery("second"))
        got += first.result()[0] if first.done() else []
        first.cancel(), stalled.cancel()
        later, _ = await wait(receipts.delivery("third"))
        assert got + later == steers

    mailbox.play(scenario)


def test_a_wait_does_not_vouch_for_steers_that_were_returned_again_after_it_was_asked_for(mailbox):
    async def scenario(steers, wait, cancel):
        receipts = Receipts()
        assert await wait(receipts.delivery("first")) == (steers, 0)
        late = receipts.delivery("late")
        receipts.forget("first")
        assert await wait(receipts.delivery("again")) == (steers, 0)
        assert await wait(late) == ([], 0)
        receipts.forget("again")
        assert await wait(receipts.delivery("last")) == (steers, 0)

    mailbox.play(scenario)
