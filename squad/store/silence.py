"""Tells a dead connection from a slow one: an exchange may take any time, for as long as its bytes keep moving."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar

from redis.asyncio.connection import DefaultParser

SILENCE_SECONDS = 10
_LEAST_SILENCE_SECONDS = 1

# What we have sent may still sit in the buffers of kernels and proxies, where we cannot see it move.
_SLOWEST_BYTES_PER_SECOND = 125_000
_LONGEST_BUFFERED_SECONDS = 50

_on_bytes: ContextVar[Callable[[], None]] = ContextVar("on_bytes", default=lambda: None)


def workers_silence(lease_seconds: float) -> float:
    """Short enough to replace a dead connection and still renew the leases in time."""
    return min(max(lease_seconds / 2, _LEAST_SILENCE_SECONDS), SILENCE_SECONDS)


class ReportingParser(DefaultParser):  # type: ignore[misc, valid-type]
    """redis-py hands over only whole replies. This tells the task that reads one about each part of it."""

    async def read_from_socket(self) -> bool:
        await super().read_from_socket()
        _on_bytes.get()()
        return True


class Progress:
    """The signs of life of one exchange."""

    def __init__(self, silence_seconds: float) -> None:
        self._silence_seconds = silence_seconds
        self._clock = asyncio.get_running_loop().time
        self._delivered_by = self._heard_at = 0.0
        self._reads = 0

    @property
    def is_receiving(self) -> bool:
        """Whether a long reply is coming in."""
        return self._reads > 1 and self._clock() - self._heard_at < 2

    @asynccontextmanager
    async def required(self) -> AsyncIterator[None]:
        """Raises `TimeoutError` after too long without any."""
        token = _on_bytes.set(self._received)
        try:
            async with asyncio.timeout(self._silence_seconds) as self._timeout:
                yield
        finally:
            _on_bytes.reset(token)

    def sent(self, size: int) -> None:
        now = self._clock()
        delivered_by = max(self._delivered_by, now) + size / _SLOWEST_BYTES_PER_SECOND
        self._delivered_by = min(delivered_by, now + _LONGEST_BUFFERED_SECONDS)
        self._extend()

    def _received(self) -> None:
        self._reads, self._heard_at = self._reads + 1, self._clock()
        self._extend()

    def _extend(self) -> None:
        if not self._timeout.expired():
            self._timeout.reschedule(max(self._delivered_by, self._clock()) + self._silence_seconds)
