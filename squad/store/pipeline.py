"""Commands from any number of tasks. Whatever they send meanwhile goes out together, usually on one connection.

That costs less than a connection each, lets Redis sync one batch to disk instead of each command, and means that a
cancelled caller breaks no connection. A batch that is large or slow keeps its connection to itself, and later ones
pass it on another.
"""

import asyncio
import time
from collections import deque
from contextlib import suppress
from enum import IntEnum
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError, ResponseError

from squad.store.outages import diagnose
from squad.store.silence import SILENCE_SECONDS, Progress

LARGE_BYTES = 256 * 1024
"""A fifth of a second at 10 Mbit/s."""

# Redis answers nobody else during a batch, and that includes the renewal of leases.
_BATCH = 64
_SLOW_SECONDS = 0.25
_IDLE_CONNECTIONS = 2


class _Size(IntEnum):
    """A command waits while this many exchanges are under way, so larger ones always leave room for smaller ones."""

    LARGE = 4
    LONG_REPLY = 6
    SMALL = 8


class _Sent(NamedTuple):
    packed: bytes
    reply: asyncio.Future[Any]
    size: _Size
    writer: str | None
    sender: asyncio.Task[Any] | None


class _Exchange(NamedTuple):
    batch: list[_Sent]
    progress: Progress
    unread: deque[_Sent]
    """The commands whose replies are still to come, in order."""


class Pipeline:
    def __init__(self, pool: ConnectionPool, silence_seconds: float) -> None:
        self._pool, self._silence_seconds = pool, silence_seconds
        self._idle: list[tuple[AbstractConnection, float]] = []
        """Each with the time of its last use, the latest last."""
        self._waiting: deque[_Sent] = deque()
        self._under_way: dict[asyncio.Task[None], _Exchange] = {}
        self._pump: asyncio.Task[None] | None = None

    def is_receiving(self, sender: asyncio.Task[Any] | None) -> bool:
        """Whether a long reply is coming in for a command that this task sent."""
        receiving = (each for each in self._under_way.values() if each.unread and each.progress.is_receiving)
        return any(each.unread[0].sender is sender and not each.unread[0].reply.done() for each in receiving)

    def send(self, *command: Any, writer: str | None = None, long_reply: bool = False) -> asyncio.Future[Any]:
        """A command whose caller was cancelled is never overtaken by a later one from the same `writer`."""
        packed, reply = pack_command(command), asyncio.get_running_loop().create_future()
        size = _Size.LARGE if len(packed) > LARGE_BYTES else _Size.LONG_REPLY if long_reply else _Size.SMALL
        self._waiting.append(_Sent(packed, reply, size, writer, asyncio.current_task()))
        if self._pump is None:
            self._pump = asyncio.create_task(self._dispatch())
        return reply

    async def close(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(SILENCE_SECONDS):
                while self._pump or self._under_way:
                    await asyncio.wait([self._pump] if self._pump else self._under_way)
        for task in self._under_way:
            task.cancel()
        await self._disconnect()

    async def _dispatch(self) -> None:
        try:
            while self._waiting:
                if batch := self._next_batch():
                    exchange = _Exchange(batch, Progress(self._silence_seconds), deque(batch))
                    task = asyncio.create_task(self._carry_out(exchange))
                    self._under_way[task] = exchange
                    task.add_done_callback(self._under_way.pop)
                    if batch[0].size is not _Size.LARGE:
                        await asyncio.wait([task], timeout=_SLOW_SECONDS)
                elif self._under_way:
                    await asyncio.wait(self._under_way, timeout=_SLOW_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self._pump = None

    def _next_batch(self) -> list[_Sent]:
        in_flight = (sent for exchange in self._under_way.values() for sent in exchange.batch)
        abandoned = {sent.writer for sent in in_flight if sent.reply.cancelled()} - {None}
        batch: list[_Sent] = []
        held: list[_Sent] = []
        room = LARGE_BYTES
        while self._waiting and len(batch) < _BATCH and room > 0:
            sent = self._waiting.popleft()
            if sent.reply.cancelled():
                continue
            if len(self._under_way) >= sent.size or sent.writer in abandoned or (batch and sent.size is _Size.LARGE):
                held.append(sent)
            else:
                batch.append(sent)
                room -= len(sent.packed)
        self._waiting.extendleft(reversed(held))
        # Replies come in order, so those that may be long go last.
        return sorted(batch, key=lambda sent: sent.size is _Size.LONG_REPLY)

    async def _carry_out(self, exchange: _Exchange) -> None:
        connection = None
        try:
            # A link that has forgotten one connection has often forgotten all, and each would take its time to fail.
            if self._idle and time.monotonic() - self._idle[-1][1] > self._silence_seconds:
                await self._disconnect()
            connection = self._idle.pop()[0] if self._idle else None
            async with exchange.progress.required():
                connection = connection or await self._pool.get_connection()  # type: ignore[no-untyped-call]
                await _write(connection, exchange)
                is_sound = await _read(connection, exchange.unread)
        except BaseException as error:
            failed, self._waiting, is_sound = [*exchange.batch, *self._waiting], deque(), False
            for sent in failed:
                if not sent.reply.done():
                    sent.reply.set_exception(error if isinstance(error, Exception) else ConnectionError("Closed."))
        if connection:
            self._idle.append((connection, time.monotonic()))
        await self._disconnect(keep=_IDLE_CONNECTIONS if is_sound else 0)

    async def _disconnect(self, keep: int = 0) -> None:
        spare, self._idle = self._idle[keep:], self._idle[:keep]
        for connection, _ in spare:
            with suppress(Exception):
                await connection.disconnect(nowait=True)
                await self._pool.release(connection)


async def _write(connection: AbstractConnection, exchange: _Exchange) -> None:
    data = b"".join(sent.packed for sent in exchange.batch)
    for start in range(0, len(data), LARGE_BYTES):
        part = data[start : start + LARGE_BYTES]
        await connection.send_packed_command(part, False)
        exchange.progress.sent(len(part))


async def _read(connection: AbstractConnection, unread: deque[_Sent]) -> bool:
    """Returns whether the connection is worth keeping."""
    is_sound = True
    while unread:
        sent = unread[0]
        try:
            reply = await connection.read_response()
        except ResponseError as error:
            if (outage := diagnose(error)) and outage.reconnects:
                is_sound = False
            if not sent.reply.done():
                sent.reply.set_exception(error)
        else:
            if not sent.reply.done():
                sent.reply.set_result(reply)
        unread.popleft()
    return is_sound
