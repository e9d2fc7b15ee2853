"""Waits of one outside parent, in orders that only a slow answer from Redis would bring about."""

import asyncio

from squad import AsyncSquad
from squad.client.receipts import Receipts
from squad.store.mailboxes import Mailboxes


class Overtaken(Mailboxes):
    """Other waits run from start to end while the answer to each read is on its way."""

    def __init__(self, mailboxes, meanwhile):
        self._connection, self._meanwhile = mailboxes._connection, meanwhile

    async def peek(self, mailbox, count, **options):
        answer = await super().peek(mailbox, count, **options)
        await self._meanwhile()
        return answer


def slow_wait(hub, squad, meanwhile):
    """The ids of the steers that it returns. `meanwhile` gets the receipts, and a function that waits."""

    async def scenario():
        async with AsyncSquad(hub.redis.url, conversation=squad.conversation) as client:
            receipts, producer = Receipts(), client._producer
            direct = (await producer.store()).mailboxes

            async def wait(name, mailboxes=direct):
                steers, _ = await receipts.delivery(name)(mailboxes, producer.terms.mailbox, 30, list)
                return [steer.id for steer in steers]

            return await wait("slow", Overtaken(direct, lambda: meanwhile(receipts, wait)))

    return asyncio.run(scenario())


def test_no_wait_acknowledges_a_steer_that_another_has_yet_to_return(hub, squad):
    agent = squad.start("Go", queue="unserved")
    agent.cancel()

    async def one_that_is_cancelled(receipts, wait):
        await wait("cancelled")
        receipts.forget("cancelled")

    assert slow_wait(hub, squad, one_that_is_cancelled) == [f"{agent.id}-1"]
    assert [steer.id for steer in squad.steers()] == [f"{agent.id}-1"]


def test_a_steer_that_was_returned_and_acknowledged_during_a_read_does_not_come_again(hub, squad):
    agent, returned = squad.start("Go", queue="unserved"), []
    agent.cancel()

    async def two_in_a_row(_, wait):
        returned.extend([*await wait(object()), *await wait(object())])

    assert slow_wait(hub, squad, two_in_a_row) == []
    assert returned == [f"{agent.id}-1"]
