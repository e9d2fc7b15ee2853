"""One Redis connection for any number of tasks. Whatever they send meanwhile goes out together, in order.

That costs less than a pool, lets Redis sync one batch to disk instead of each command, and means that a cancelled
caller neither breaks the connection nor has its last write overtaken by a later one.
"""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

from hiredis import pack_command
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import ConnectionError, ReadOnlyError, ResponseError

from squad.store.address import REPLY_SECONDS

# Redis answers nobody else during a batch, and that includes the renewal of leases.
_BATCH = 64


class _Sent(NamedTuple):
    command: Any
    reply: asyncio.Future[Any]


class Pipeline:
    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._connection: AbstractConnection | None = None
        self._waiting: list[_Sent] = []
        self._pump: asyncio.Task[None] | None = None

    def send(self, *command: str | bytes | int) -> asyncio.Future[Any]:
        reply = asyncio.get_running_loop().create_future()
        self._waiting.append(_Sent(command, reply))
        if self._pump is None:
            self._pump = asyncio.create_task(self._drain())
        return reply

    async def close(self) -> None:
        if self._pump:
            await asyncio.wait([self._pump], timeout=REPLY_SECONDS)
        await self._disconnect()

    async def _drain(self) -> None:
        batch: list[_Sent] = []
        try:
            while self._waiting:
                batch, self._waiting = self._waiting[:_BATCH], self._waiting[_BATCH:]
                async with asyncio.timeout(REPLY_SECONDS):
                    await self._exchange([sent for sent in batch if not sent.reply.cancelled()])
        except BaseException as error:
            failed, self._waiting = [*batch, *self._waiting], []
            for sent in failed:
                if not sent.reply.done():
                    sent.reply.set_exception(error if isinstance(error, Exception) else ConnectionError("Closed."))
            self._pump = None
            await self._disconnect()
        else:
            self._pump = None

    async def _exchange(self, batch: list[_Sent]) -> None:
        if self._connection is None:
            self._connection = await self._pool.get_connection()  # type: ignore[no-untyped-call]
        connection = self._connection
        await connection.send_packed_command(b"".join(pack_command(sent.command) for sent in batch), False)
        for sent in batch:
            try:
                reply = await connection.read_response()
            except ResponseError as error:
                if isinstance(error, ReadOnlyError):
                    raise  # After a failover the same address may lead to the new primary, but not on this connection.
                if not sent.reply.done():
                    sent.reply.set_exception(error)
            else:
                if not sent.reply.done():
                    sent.reply.set_result(reply)

    async def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            with suppress(Exception):
                await connection.disconnect(nowait=True)
                await self._pool.release(connection)
