"""Runs the store's scripts, on one event loop, and sends the wake-ups that they ask for."""

import asyncio
import math
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial, reduce
from operator import getitem
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic_core import from_json
from redis import exceptions as redis_errors

from squad.core.errors import InvalidInputError, SettingsError, SquadError, StoreUnavailableError
from squad.core.json_bytes import encode
from squad.store.address import Address
from squad.store.broker import Waker
from squad.store.notifications import Bell, Notifications
from squad.store.outages import FULL, LOGIN, RIGHTS, UNREACHABLE, OutageLog, describe, diagnose, explain
from squad.store.pipeline import LARGE_BYTES, Pipeline
from squad.store.refusals import refusal
from squad.store.rights import READING_SCRIPTS, Rights, missing, workers_commands
from squad.store.scripts import script
from squad.store.silence import SILENCE_SECONDS

T = TypeVar("T")
Loaded = TypeVar("Loaded")

_POLL_SECONDS = 5
_UNREMARKABLE_SECONDS = 1
_PROBE_SECONDS = 1
_LEAST_CHECK_SECONDS = 2
# The scripts whose replies hold transcripts, patches or files.
_LONG_REPLIES = {
    *("claim", "edits", "events", "find", "get", "list", "list_asks", "read_blob", "read_handoff", "read_message"),
    *("read_past", "settled", "steers", "take_steer", "transcript", "transcript_page", "whereabouts", "workspace"),
    "archive_read",
    "read_piece",
}
# How `visible` ends a script, in lua/shared/conversations.lua.
_ARCHIVED = re.compile(r"squad-archived (\S+) ")


class Outcome(NamedTuple):
    result: dict[str, Any]
    raw: list[bytes]


class Archived(Protocol):
    """What is not in Redis. archive_reader.py provides it, and runs its own scripts on this connection."""

    async def bring_back(self, root: str) -> None: ...
    async def complete(self, result: dict[str, Any]) -> bool: ...
    async def blob(self, folder: str, digest: str) -> bytes: ...
    async def put_back_blobs(self, conversation: str, digests: Sequence[str]) -> None: ...
    async def purge(self, folder: str) -> None: ...


class _InArchiveError(Exception):
    """A script needs this root's tree."""


class Connection:
    """`patience` is how long a call rides out an outage, once Redis has been reached at all.

    With infinite patience, which is a worker's, it also waits for memory and for rights, and never for the broker.
    """

    archive: Archived

    def __init__(self, address: Address, patience: float, check_hope: Callable[[], None] = lambda: None) -> None:
        self.address = address
        self.check_hope = check_hope
        """Raises once there is no point in waiting any longer."""
        self._patience = patience
        self._reached = self._is_worker = patience == math.inf
        self._redis = address.client()
        self._pipeline = Pipeline(self._redis.connection_pool, address.silence_seconds)
        self._rights = Rights(self._redis.connection_pool)
        self._waker = Waker(address)
        self._log = OutageLog(address, "Requests")
        self._probe_at = 0.0
        self.notifications = Notifications(self._redis, address.silence_seconds)

    async def run(self, name: str, /, *raw: bytes, **arguments: Any) -> Outcome:
        """A script that meets an archived session has changed nothing, and runs again once that is back."""
        while True:
            try:
                outcome = await self._run_once(name, raw, arguments)
            except _InArchiveError as archived:
                root = str(archived)
            else:
                if await self.archive.complete(outcome.result):
                    return outcome
                continue
            await self.archive.bring_back(root)

    async def pages(self, name: str, /, **arguments: Any) -> AsyncIterator[Outcome]:
        """Runs a script for as long as its result has `next`, the arguments that differ for the next page."""
        while True:
            yield (page := await self.run(name, **arguments))
            if "next" not in page.result:
                return
            arguments |= page.result["next"]

    async def _run_once(self, name: str, raw: Sequence[bytes], arguments: dict[str, Any]) -> Outcome:
        given = encode({argument: value for argument, value in arguments.items() if value is not None})
        lease = arguments.get("lease") or arguments.get("actor")
        writer = lease["session"] if lease else None if name in _LONG_REPLIES else "producer"
        encoded, values = await self._persist(lambda: self._evaluate(name, given, *raw, writer=writer), lease)
        result = from_json(encoded)
        for path in reversed(result.pop("aside", ())):
            *above, last = (step - 1 if isinstance(step, int) else step for step in path)  # Lua counts from 1.
            reduce(getitem, above, result)[last] = values.pop().decode()
        if "wakes" in result:
            sent = self._waker.send(result["wakes"])
            if not self._is_worker:
                await asyncio.shield(sent)
        is_stopping = name != "stop_more" and "more_to_stop" in result
        while is_stopping:
            is_stopping = "more_to_stop" in (await self.run("stop_more")).result
        if "refused" in result:
            raise refusal(result)
        return Outcome(result, values)

    async def watch(self, channel: str, check: Callable[[], Awaitable[T | None]], timeout: float | None) -> T:
        """Call `check` now, and after every notification, until it returns something. Outages only delay it."""
        return await self.watch_and_load(channel, check, _as_it_is, timeout)

    async def watch_and_load(
        self,
        channel: str,
        check: Callable[[], Awaitable[T | None]],
        load: Callable[[T], Awaitable[Loaded]],
        timeout: float | None,
    ) -> Loaded:
        """The timeout does not cut `load` short, since the answer is arriving by then. An outage begins all again."""
        if not isinstance(timeout, int | float | None) or timeout != timeout:
            raise InvalidInputError("The timeout must be a number of seconds, or None.")
        bell = Bell()
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        was_allowed = False
        with self.notifications.listen(channel, bell):
            while True:
                try:
                    async with self._time_limit(deadline):
                        found = await check()
                    was_allowed = True
                    if found is not None:
                        return await load(found)
                except (StoreUnavailableError, SettingsError) as error:
                    if not (was_allowed if isinstance(error, SettingsError) else self._reached):
                        raise
                    self.keep_waiting(error)
                self.check_hope()
                if time.monotonic() >= deadline:
                    raise TimeoutError
                if not await bell.wait(min(deadline - time.monotonic(), _POLL_SECONDS)):
                    await self.obstacle()

    def keep_waiting(self, error: SquadError) -> None:
        """Log an outage that outlasted one call's patience."""
        self._log.waiting(error.__context__ or error)

    async def obstacle(self) -> str | None:
        """Why Redis takes no writes, if so. Reads go on meanwhile, and no worker could store a note to say it."""
        if time.monotonic() < self._probe_at:
            return None
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                # Redis judges this as a write, though it changes nothing: the key never exists.
                await self._pipeline.send("SET", "squad:nothing", "", "XX")
        except (redis_errors.RedisError, OSError) as error:
            if diagnose(error) not in (None, UNREACHABLE, LOGIN, RIGHTS):
                self._log.waiting(error)
                return describe(self.address, error)
        self._probe_at = time.monotonic() + _PROBE_SECONDS
        return None

    async def server_facts(self) -> dict[str, Any]:
        facts: dict[str, Any] = await self._persist(lambda: asyncio.wait_for(self._redis.info(), SILENCE_SECONDS))
        return facts

    async def missing_rights(self) -> list[str]:
        """The ACL rules that this user lacks to run a worker, which needs all that a producer does."""
        return await self._persist(lambda: missing(self._redis.connection_pool, workers_commands(self.address.db)))

    def flush(self) -> None:
        """Block until the wake-ups so far have been sent."""
        self._waker.flush()

    async def close(self) -> None:
        await self.notifications.close()
        await self._pipeline.close()
        await self._redis.aclose()
        self._waker.close()

    @asynccontextmanager
    async def _time_limit(self, deadline: float) -> AsyncIterator[None]:
        """However near the deadline, a check gets a moment to answer, and its own arriving answer is read whole."""
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        timer: asyncio.TimerHandle

        def expire() -> None:
            nonlocal timer
            if self._pipeline.is_receiving(task):
                timer = loop.call_later(1, expire)
            else:
                limit.reschedule(loop.time())

        async with asyncio.timeout(None) as limit:
            timer = loop.call_later(max(deadline - time.monotonic(), _LEAST_CHECK_SECONDS), expire)
            try:
                yield
            finally:
                timer.cancel()

    async def _evaluate(self, name: str, *values: bytes, writer: str | None = None) -> Any:
        if name not in READING_SCRIPTS:
            await self._rights.require()
        source, sha = script(name)
        send = partial(self._pipeline.send, writer=writer, long_reply=name in _LONG_REPLIES)
        # A large request is not risked on a script that Redis may not know, unless it is one of many pieces.
        if name == "put_piece" or sum(map(len, values)) <= LARGE_BYTES:
            with suppress(redis_errors.NoScriptError):
                return await send("EVALSHA", sha, 0, *values)
        await self._pipeline.send("SCRIPT", "LOAD", source)
        return await send("EVALSHA", sha, 0, *values)

    async def _persist(self, send: Callable[[], Awaitable[T]], lease: object = None) -> T:
        """Every script is idempotent, so one whose reply was lost can simply be sent again."""
        failed_at, pause, is_noted = math.inf, 0.01, False
        while True:
            try:
                outcome = await send()
                break
            except (redis_errors.RedisError, OSError) as error:
                is_first_failure = failed_at == math.inf
                if archived := _ARCHIVED.search(str(error)):
                    raise _InArchiveError(archived[1]) from None
                if diagnose(error) is RIGHTS:
                    self._rights.doubt()
                failed_at = min(failed_at, time.monotonic())
                waited = time.monotonic() - failed_at
                if not self._may_wait_out(error) or waited >= self._patience:
                    raise explain(self.address, error) from None
                if waited >= _UNREMARKABLE_SECONDS:
                    self._log.waiting(error)
                # Redis may have room for a probe and none for this step, so the turn says so itself.
                if lease and not is_noted and diagnose(error) is FULL:
                    is_noted = await self._note(lease, describe(self.address, error))
            if not is_first_failure:  # That may be only a connection to a Redis that has since been started again.
                self.check_hope()
            await asyncio.sleep(pause)
            pause = min(pause * 2, 0.5)
        self._reached = True
        if failed_at < math.inf:
            self._log.over()
        if is_noted:
            await self._note(lease, None)
        return outcome

    def _may_wait_out(self, error: Exception) -> bool:
        outage = diagnose(error)
        if outage not in (UNREACHABLE, LOGIN, RIGHTS):
            self._reached = True  # It answered, so the address is right.
        return self._is_worker if outage in (FULL, RIGHTS) else bool(outage) and self._reached

    async def _note(self, lease: object, note: str | None) -> bool:
        with suppress(redis_errors.RedisError, OSError):
            await self._evaluate("note_wait", encode({"lease": lease, "note": note or False}))
            return True
        return False


async def _as_it_is(found: T) -> T:
    return found
