"""Runs the store's scripts, on one event loop, and sends the wake-ups that they ask for."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

from pydantic_core import from_json
from redis import exceptions as redis_errors

from squad.core.errors import InvalidInputError, SettingsError, StoreError, StoreUnavailableError
from squad.core.json_bytes import encode
from squad.store.address import REPLY_SECONDS, Address
from squad.store.broker import Waker
from squad.store.notifications import Bell, Notifications
from squad.store.pipeline import Pipeline
from squad.store.refusals import refusal
from squad.store.scripts import script

T = TypeVar("T")

_POLL_SECONDS = 5
_OUTAGES = (redis_errors.ConnectionError, redis_errors.TimeoutError, redis_errors.ReadOnlyError, OSError)

log = logging.getLogger("squad")


class Outcome(NamedTuple):
    result: dict[str, Any]
    raw: list[bytes]


class Connection:
    """`patience` is how long a call rides out an outage, once Redis has been reached at all.

    With infinite patience, which is a worker's, it also waits for a full Redis, and never for the broker.
    """

    def __init__(self, address: Address, patience: float, check_hope: Callable[[], None] = lambda: None) -> None:
        self.address = address
        self.check_hope = check_hope
        """Raises once there is no point in waiting any longer."""
        self._patience = patience
        self._reached = self._is_worker = patience == math.inf
        self._redis = address.client()
        self._pipeline = Pipeline(self._redis.connection_pool)
        self._waker = Waker(address)
        self.notifications = Notifications(self._redis)

    async def run(self, name: str, /, *raw: bytes, **arguments: Any) -> Outcome:
        given = encode({argument: value for argument, value in arguments.items() if value is not None})
        encoded, values = await self._persist(lambda: self._evaluate(name, given, *raw))
        result = from_json(encoded)
        if "wakes" in result:
            sent = self._waker.send(result["wakes"])
            if not self._is_worker:
                await asyncio.shield(sent)
        if "refused" in result:
            raise refusal(result)
        return Outcome(result, values)

    async def watch(self, channel: str, check: Callable[[], Awaitable[T | None]], timeout: float | None) -> T:
        """Call `check` now, and after every notification, until it returns something. Outages only delay it."""
        if not isinstance(timeout, int | float | None) or timeout != timeout:
            raise InvalidInputError("The timeout must be a number of seconds, or None.")
        bell = Bell()
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with self.notifications.listen(channel, bell):
            while True:
                try:
                    # However short the timeout, the check gets a moment to answer.
                    async with asyncio.timeout(None if timeout is None else max(deadline - time.monotonic(), 2)):
                        if (found := await check()) is not None:
                            return found
                except StoreUnavailableError as error:
                    if not self._reached:
                        raise
                    log.warning("%s Still waiting.", error)
                self.check_hope()
                if time.monotonic() >= deadline:
                    raise TimeoutError
                await bell.wait(min(deadline - time.monotonic(), _POLL_SECONDS))

    async def server_facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = await self._persist(lambda: asyncio.wait_for(self._redis.info(), REPLY_SECONDS))
        return facts

    def flush(self) -> None:
        """Block until the wake-ups so far have been sent."""
        self._waker.flush()

    async def close(self) -> None:
        await self.notifications.close()
        await self._pipeline.close()
        await self._redis.aclose()
        self._waker.close()

    async def _evaluate(self, name: str, *values: bytes) -> Any:
        source, sha = script(name)
        try:
            return await self._pipeline.send("EVALSHA", sha, 0, *values)
        except redis_errors.NoScriptError:
            await self._pipeline.send("SCRIPT", "LOAD", source)
            return await self._pipeline.send("EVALSHA", sha, 0, *values)

    async def _persist(self, attempt: Callable[[], Awaitable[T]]) -> T:
        """Every script is idempotent, so one whose reply was lost can simply be sent again."""
        began, pause = time.monotonic(), 0.01
        while True:
            try:
                outcome = await attempt()
            except (redis_errors.RedisError, OSError) as error:
                is_loading = isinstance(error, redis_errors.BusyLoadingError)
                is_patient = (self._reached or is_loading) and time.monotonic() - began < self._patience
                is_full = isinstance(error, redis_errors.OutOfMemoryError)
                if not (is_patient and (isinstance(error, _OUTAGES) or (is_full and self._is_worker))):
                    raise self._explain(error) from None
                self.check_hope()
                await asyncio.sleep(pause)
                pause = min(pause * 2, 0.5)
            else:
                self._reached = True
                return outcome

    def _explain(self, error: Exception) -> Exception:
        where, cause = f"Redis at {self.address}", " ".join(str(error).split()).rstrip(".") or "no answer"
        if isinstance(error, redis_errors.AuthenticationError | redis_errors.NoPermissionError):
            return SettingsError(f"{where} refused the login. Check the user and password in SQUAD_REDIS_URL.")
        if isinstance(error, redis_errors.OutOfMemoryError):
            remedy = "Raise its maxmemory, or delete conversations with `squad rm`."
            return StoreUnavailableError(f"{where} is out of memory, so nothing was changed. {remedy}")
        if isinstance(error, _OUTAGES):
            return StoreUnavailableError(f"Cannot reach {where} ({cause}). Start it, or correct SQUAD_REDIS_URL.")
        return StoreError(f"{where} refused a request ({cause}). `squad doctor` checks its version and settings.")
