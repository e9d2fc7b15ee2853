"""A person's side of asks."""

from dataclasses import dataclass

from squad.client.producer import Producer
from squad.core.asks import Answerer, answerable
from squad.core.reports import Report


@dataclass(frozen=True)
class AsyncAnswers:
    """An answer queues a turn, so in local mode each of these brings back a worker that has gone."""

    producer: Producer

    async def approve(self, id: str, *, always: bool = False) -> None:
        await (await self.producer.store_to_wait_on()).asks.approve(id, always=always)

    async def deny(self, id: str, reason: str = "") -> None:
        await (await self.producer.store_to_wait_on()).asks.deny(id, reason)

    async def answer(self, id: str, text: str) -> None:
        await (await self.producer.store_to_wait_on()).asks.answer(id, text)


def answerable_in(reports: list[Report], client: Answerer) -> list[Report]:
    answerable([ask for report in reports for ask in report.asks], client)
    return reports
