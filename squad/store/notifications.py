"""Pub/sub for any number of listeners on one connection. It only makes readers quicker: they all poll as well."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from redis.asyncio import Redis
from redis.asyncio.client import PubSub
from redis.exceptions import RedisError

from squad.store.address import CONNECT_SECONDS

Listener = Callable[[bytes | None], None]
"""Gets each message, and None whenever the subscription begins, since messages may have been missed before."""

_RECONNECT_SECONDS = 0.2


class Notifications:
    def __init__(self, redis: Redis, silence_seconds: float) -> None:
        self._redis, self._silence_seconds = redis, silence_seconds
        self._listeners: dict[str, set[Listener]] = {}
        self._changed: set[str] = set()
        self._has_changes = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    @contextmanager
    def listen(self, channel: str, listener: Listener) -> Iterator[None]:
        self._listeners.setdefault(channel, set()).add(listener)
        self._note_change(channel)
        if self._task is None:
            self._task = asyncio.create_task(self._stay_connected())
        try:
            yield
        finally:
            self._listeners[channel].discard(listener)
            if not self._listeners[channel]:
                del self._listeners[channel]
                self._note_change(channel)

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task], timeout=1)

    def _note_change(self, channel: str) -> None:
        self._changed.add(channel)
        self._has_changes.set()

    async def _stay_connected(self) -> None:
        while True:
            try:
                async with self._redis.pubsub() as pubsub, asyncio.TaskGroup() as tasks:
                    async with asyncio.timeout(CONNECT_SECONDS + self._silence_seconds):
                        await pubsub.connect()  # type: ignore[no-untyped-call]
                    self._changed = set(self._listeners)
                    self._has_changes.set()
                    tasks.create_task(self._subscribe(pubsub))
                    tasks.create_task(self._read(pubsub))
            except* (RedisError, OSError, RuntimeError):
                await asyncio.sleep(_RECONNECT_SECONDS)

    async def _subscribe(self, pubsub: PubSub) -> None:
        while await self._has_changes.wait():
            self._has_changes.clear()
            changed, self._changed = self._changed, set()
            wanted = {channel for channel in changed if channel in self._listeners}
            if wanted:
                await pubsub.subscribe(*wanted)
            if changed - wanted:
                await pubsub.unsubscribe(*(changed - wanted))

    async def _read(self, pubsub: PubSub) -> None:
        while True:
            message = await pubsub.get_message(timeout=self._silence_seconds)
            if message is None:
                async with asyncio.timeout(self._silence_seconds):
                    await pubsub.ping()
                    message = await pubsub.get_message(timeout=None)
            if message and message["type"] in ("message", "subscribe"):
                data = message["data"] if message["type"] == "message" else None
                for listener in tuple(self._listeners.get(message["channel"].decode(), ())):
                    listener(data)


class Bell:
    """A listener that a polling loop sleeps on."""

    def __init__(self) -> None:
        self._rung = asyncio.Event()

    def __call__(self, _message: bytes | None = None) -> None:
        self._rung.set()

    async def wait(self, seconds: float) -> bool:
        """Returns whether it rang."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._rung.wait()
        rang = self._rung.is_set()
        self._rung.clear()
        return rang
