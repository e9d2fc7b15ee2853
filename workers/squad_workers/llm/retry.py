"""Asks again after a provider's passing faults."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from squad_workers.agent.model import Failure, Model, ModelError, Reply, Request
from squad_workers.llm.failures import UnavailableError

LONGEST_WAIT_IN_A_SLOT = 3
_FIRST_BACKOFF, _LONGEST_BACKOFF, LONGEST_RETRY_AFTER = 0.5, 60, 3600
# Being told to slow down is normal in a large fan-out, so it uses up tries more slowly.
_RATE_LIMIT_WEIGHT = 0.25
_TRIES_BEFORE_A_FALLBACK, _LONGEST_WAIT_BEFORE_A_FALLBACK = 3, 120


class PostponedError(Exception):
    """The turn gives up its slot, and goes on after `seconds`."""

    def __init__(self, seconds: float, reason: str) -> None:
        super().__init__(reason)
        self.seconds = seconds


@dataclass
class Retrying:
    model: Model
    most_tries: int
    note_retry: Callable[[str, int], Awaitable[None]]
    """Gets the reason, and stores `tries`, so that the count holds however the turn leaves this worker."""
    tries: int = 0
    """Failed calls since the last reply."""
    has_fallback: bool = False
    """Another model could go on, so this one is given up sooner."""

    async def complete(self, request: Request) -> Reply:
        while True:
            try:
                reply = await self.model.complete(request)
            except ModelError as error:
                await self._back_off(error)
            else:
                self.tries = 0
                return reply

    async def _back_off(self, error: ModelError) -> None:
        if error.failure not in (Failure.TRANSIENT, Failure.RATE_LIMITED):
            raise error
        self.tries += 1
        if self._is_hopeless(error):
            tried = f"{self.tries} tries" if self.tries > 1 else "1 try"
            raise UnavailableError(f"Gave up after {tried}. {error}", Failure.REFUSED, status=error.status)
        seconds = self._delay(error.retry_after)
        reason = f"Trying again in {seconds:.1f} s. {error}"
        await self.note_retry(reason, self.tries)
        if seconds > LONGEST_WAIT_IN_A_SLOT:
            raise PostponedError(seconds, reason)
        await asyncio.sleep(seconds)

    def _is_hopeless(self, error: ModelError) -> bool:
        used = self.tries * (_RATE_LIMIT_WEIGHT if error.failure is Failure.RATE_LIMITED else 1)
        is_slow = used >= _TRIES_BEFORE_A_FALLBACK or (error.retry_after or 0) > _LONGEST_WAIT_BEFORE_A_FALLBACK
        return used >= self.most_tries or (self.has_fallback and is_slow)

    def _delay(self, retry_after: float | None) -> float:
        if retry_after:
            return min(retry_after, LONGEST_RETRY_AFTER) * random.uniform(1, 1.2)
        return min(_FIRST_BACKOFF * 2.0 ** min(self.tries - 1, 20), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
