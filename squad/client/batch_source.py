"""Draws a batch's items from the user's iterable, on the user's own thread or loop, as there is room for them."""

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterable, Iterable, Iterator, Mapping
from typing import TypeVar

from squad.client import portal
from squad.client.batch import Batch, Item
from squad.core.errors import InvalidInputError
from squad.core.reports import Report

Source = TypeVar("Source")

_SLOW_SOURCE_SECONDS = 0.05


def checked_source(tasks: Source) -> Source:
    if isinstance(tasks, str | bytes | Mapping) or not isinstance(tasks, Iterable | AsyncIterable):
        raise InvalidInputError("map takes an iterable of tasks, such as a list. For one task, use start.")
    return tasks


def feed_blocking(batch: Batch, tasks: Iterable[Item]) -> Iterator[Report]:
    source, more = _Source(tasks), True
    try:
        while more or batch.in_flight:
            items, more = source.take(batch.room) if more and not batch.is_cancelled else ([], False)
            yield from portal.run(batch.advance(items, more=more))
        if source.error:
            raise source.error
    finally:
        portal.run_later(batch.close())


async def feed(batch: Batch, tasks: Iterable[Item] | AsyncIterable[Item]) -> AsyncGenerator[Report, None]:
    source, more = _AsyncSource(tasks) if isinstance(tasks, AsyncIterable) else _Source(tasks), True
    try:
        while more or batch.in_flight:
            items: list[Item] = []
            if more := more and not batch.is_cancelled:
                items, more = (
                    await source.take(batch.room) if isinstance(source, _AsyncSource) else source.take(batch.room)
                )
            for report in await batch.advance(items, more=more):
                yield report
        if source.error:
            raise source.error
    finally:
        await batch.close()
        if isinstance(source, _AsyncSource) and source.next:
            source.next.cancel()


class _Source:
    """An error ends it, and is kept until the items that it has already given are done."""

    def __init__(self, tasks: Iterable[Item]) -> None:
        self._source = iter(tasks)
        self.error: Exception | None = None

    def take(self, room: int) -> tuple[list[Item], bool]:
        """Up to `room` items, unless they come slowly; and whether more may follow."""
        taken: list[Item] = []
        deadline = time.monotonic() + _SLOW_SOURCE_SECONDS
        while len(taken) < room and (not taken or time.monotonic() < deadline):
            try:
                taken.append(next(self._source))
            except Exception as error:
                self.error = None if isinstance(error, StopIteration) else error
                return taken, False
        return taken, True


class _AsyncSource:
    """One that pauses, such as a queue, must not hold back the reports of what is already running."""

    def __init__(self, tasks: AsyncIterable[Item]) -> None:
        self._source = aiter(tasks)
        self.error: Exception | None = None
        self.next: asyncio.Future[Item] | None = None

    async def take(self, room: int) -> tuple[list[Item], bool]:
        taken: list[Item] = []
        while len(taken) < room:
            self.next = self.next or asyncio.ensure_future(anext(self._source))
            if not (await asyncio.wait([self.next], timeout=_SLOW_SOURCE_SECONDS))[0]:
                break
            done, self.next = self.next, None
            try:
                taken.append(done.result())
            except Exception as error:
                self.error = None if isinstance(error, StopAsyncIteration) else error
                return taken, False
        return taken, True
