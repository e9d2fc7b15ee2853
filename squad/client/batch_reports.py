"""What `map` returns: a generator of reports that can also cancel its batch."""

from collections.abc import AsyncGenerator, AsyncIterable, Callable, Generator, Iterable
from typing import Any

from squad.client import portal
from squad.client.batch import Batch, Item
from squad.client.batch_source import checked_source, feed, feed_blocking
from squad.core.asks import Ask
from squad.core.reports import Output, Report


class AsyncReports(AsyncGenerator[Report[Output], None]):
    """A batch's reports, as they settle."""

    def __init__(self, batch: Batch, tasks: Iterable[Item] | AsyncIterable[Item]) -> None:
        self._batch = batch
        self._reports = feed(batch, checked_source(tasks))

    async def cancel(self) -> None:
        """Draw no more items, and stop those that are running. Iterate on to get their reports."""
        await self._batch.cancel()

    async def _asks(self) -> list[Ask]:
        return await self._batch.asks()

    async def asend(self, value: None) -> Report[Output]:
        return await self._reports.asend(value)

    async def athrow(self, *error: Any) -> Report[Output]:
        return await self._reports.athrow(*error)

    async def aclose(self) -> None:
        """The inherited one raises if the batch has ended."""
        await self._reports.aclose()


class Reports(Generator[Report[Output], None, None]):
    """A batch's reports, as they settle."""

    def __init__(self, make_batch: Callable[[], Batch], tasks: Iterable[Item]) -> None:
        """The batch is made at first use, so that its errors come from the loop, as a generator's do."""
        made: dict[str, Batch] = {}

        def batch() -> Batch:
            # Of two threads that race here, setdefault gives both the same one.
            return made.get("batch") or made.setdefault("batch", make_batch())

        def reports() -> Generator[Report[Output], None, None]:
            yield from feed_blocking(batch(), checked_source(tasks))

        self._batch, self._reports = batch, reports()

    def cancel(self) -> None:
        """Draw no more items, and stop those that are running. Iterate on to get their reports. Any thread may."""
        portal.run(self._batch().cancel())

    def send(self, value: None) -> Report[Output]:
        return self._reports.send(value)

    def throw(self, *error: Any) -> Report[Output]:
        return self._reports.throw(*error)
