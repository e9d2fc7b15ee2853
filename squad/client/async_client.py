"""The client for asyncio. sync_client.py is the same, without await."""

import os
import re
import time
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Iterable, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Generic, Self, Unpack

from squad.catalog import Preset, Skill
from squad.client.answers import AsyncAnswers, answerable_in
from squad.client.batch import DEFAULT_CONCURRENCY, Batch, Item
from squad.client.batch_reports import AsyncReports
from squad.client.cancellation import cancel_and_settle
from squad.client.diagnostics import Diagnostics, diagnose
from squad.client.outside_tools import AsyncTools
from squad.client.producer import Producer
from squad.core import limits
from squad.core.asks import Ask, answerable
from squad.core.errors import InvalidInputError, NotFoundError
from squad.core.options import Options, StartOptions
from squad.core.output_types import typed
from squad.core.queries import Grouping, SessionFilters, SessionPage, SessionQuery, Spending, SpendingQuery
from squad.core.reports import Budget, Output, Report
from squad.events import Event
from squad.sessions.apply import Applier
from squad.sessions.undo import Undoer
from squad.store.event_log import EventReader
from squad.store.fleet import WorkerInfo
from squad.store.mailboxes import inbox_mailbox


@dataclass(frozen=True)
class AsyncSteer(Generic[Output]):
    """How a top-level session's turn ended. It is kept, and delivered again, until it is acknowledged."""

    id: str
    session_id: str
    text: str
    report: Report[Output]
    _acknowledge: Callable[[], Awaitable[None]] = field(repr=False, compare=False)

    async def ack(self) -> None:
        await self._acknowledge()


class AsyncSubagent(Generic[Output]):
    """A handle to a session. It holds no state, so any number of them, in any process, may name the same one."""

    def __init__(
        self, producer: Producer, id: str, output: type[Output] | None = None, cwd: str | os.PathLike[str] | None = None
    ) -> None:
        self._cwd = cwd
        self._producer = producer
        self._output = output
        self.id = id

    def __repr__(self) -> str:
        return f"AsyncSubagent({self.id!r})"

    async def get(self) -> Report[Output]:
        report = await (await self._producer.store()).sessions.get(self.id)
        answerable(report.asks, AsyncAnswers(self._producer))
        return typed(report, self._output)

    async def wait(self, timeout: float | None = None) -> Report[Output]:
        """Return when the session has settled, however it did. A `TimeoutError` leaves it running."""
        store = await self._producer.store_to_wait_on()
        try:
            return typed(await store.sessions.wait(self.id, timeout), self._output)
        except TimeoutError:
            raise TimeoutError(f"Session {self.id} has not settled after {timeout} s. It goes on.") from None

    async def message(
        self,
        text: str,
        *,
        notify_parent: bool | None = None,
        key: str | None = None,
        files: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """Deliver `text` at the next step, or begin a new turn with it. `notify_parent` defaults to `start`'s."""
        await self._producer.message(self.id, text, notify=notify_parent, key=key, files=files)

    async def fork(
        self,
        text: str | None = None,
        *,
        step: int | None = None,
        output: type[Any] | None = None,
        key: str | None = None,
        **options: Unpack[StartOptions],
    ) -> "AsyncSubagent[Any]":
        """Begin a new session with this one's transcript as it was after `step` steps, and then `text`.

        An option that is not given stays as it is here. Only an isolated session's fork has the files of that time.
        """
        report = await self._producer.fork(self.id, text, step, Options.from_keywords(options, output), key)
        return AsyncSubagent(self._producer, report.id, output or self._output, options.get("cwd") or self._cwd)

    async def cancel(self) -> None:
        """Stop the session and its descendants. `wait` returns once their processes are gone."""
        await (await self._producer.store()).sessions.cancel(self.id)

    def events(
        self, *, after: str | None = None, descendants: bool = False, follow: bool = True, text: bool = False
    ) -> AsyncGenerator[Event, None]:
        """Past events after the one with the id `after`; then, if `follow`, live ones until the session settles.

        With `text`, they include the replies' text as it is generated.
        """
        if after is not None and not re.fullmatch(r"[0-9]{1,12}(\.5)?", str(after)):
            raise InvalidInputError(f"{str(after)[:40]!r} is not an event id. Pass the `id` of an earlier event.")
        return self._events(float(after or 0), descendants, follow, text)

    async def _events(self, after: float, descendants: bool, follow: bool, text: bool) -> AsyncGenerator[Event, None]:
        store = await (self._producer.store_to_wait_on() if follow else self._producer.store())
        root = await store.sessions.root(self.id)
        reader = EventReader(
            store.connection, self.id, root, after, descendants, follow, text, self._producer.is_passive
        )
        async for event in reader.read():
            yield event

    async def apply(
        self, *, branch: str | None = None, message: str | None = None, cwd: str | os.PathLike[str] | None = None
    ) -> list[str]:
        """Merge an isolated session's new changes into the repository around `cwd`, or commit them to `branch`.

        `message` is that commit's message.
        `cwd` defaults to the one given to the `start` that returned this handle, or else to the client's.
        Returns the paths that changed. A `ConflictError` names the files, and changes nothing.
        """
        directory = self._directory(cwd)
        applier = Applier(await self._producer.store(), self.id, roots=self._producer.origin.roots)
        return await applier.to_repository(directory, branch=branch, message=message)

    async def diff(self) -> str:
        """The patch of what the session and its descendants changed, and that was not undone.

        It needs a git repository, and leaves out ignored files. Doubts about who changed a file are logged as warnings.
        """
        return await (await self._undoer()).diff()

    async def changed_files(self) -> list[str]:
        """The files that `diff` shows changed in your own directory. There are none if it is isolated or untracked."""
        return await (await self._undoer()).changed_files()

    async def undo(self, *, force: bool = False, cwd: str | os.PathLike[str] | None = None) -> list[str]:
        """Take the changes of `diff` back out of your files, keeping later edits. Returns the paths that changed.

        A `ConflictError` changes nothing. Without `force`, changes that somebody else may have made also raise one.
        `cwd` is where an isolated session's changes were applied, as for `apply`.
        """
        limits.check_type("force", force, bool | None)
        directory = self._directory(cwd)
        return await (await self._undoer()).undo(directory, force=force)

    async def _undoer(self) -> Undoer:
        return Undoer(await self._producer.store(), self.id, self._producer.origin.roots)

    def _directory(self, cwd: str | os.PathLike[str] | None) -> Path:
        limits.check_type("cwd", cwd, str | os.PathLike | None)
        return self._producer.origin.directory(cwd or self._cwd or ".")

    async def transcript(self) -> list[dict[str, Any]]:
        """Every message so far, in OpenAI's format, without the system prompt."""
        return await (await self._producer.store()).sessions.transcript(self.id)


class AsyncSquad:
    """A client in one conversation: a new one, unless `conversation` names it. Closing never waits or cancels."""

    def __init__(
        self,
        redis_url: str | None = None,
        *,
        cwd: str | os.PathLike[str] | None = None,
        conversation: str | None = None,
        model: str | None = None,
        project_files: bool = True,
        retention: float | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._producer = Producer(
            redis_url,
            cwd=cwd,
            conversation=conversation,
            model=model,
            project_files=project_files,
            retention=retention,
            budget=budget,
        )

    @property
    def conversation(self) -> str:
        return self._producer.terms.id

    @property
    def cwd(self) -> Path:
        """Where agents work, unless a session names another directory."""
        return self._producer.origin.cwd

    @property
    def is_local(self) -> bool:
        """Whether squad runs a Redis and a worker of its own on this machine, rather than using a fleet."""
        return self._producer.local is not None

    def join(self, conversation: str) -> "AsyncSquad":
        """A new client in that conversation, with this one's fleet, directory and model. Close it separately."""
        limits.check_name("conversation", conversation)
        return AsyncSquad(conversation=conversation, **self._producer.setup)

    async def start(
        self, task: str, *, output: type[Output] | None = None, key: str | None = None, **options: Unpack[StartOptions]
    ) -> AsyncSubagent[Output]:
        """Queue a subagent and return at once. With a `key`, repeating the call returns the first subagent."""
        report, _ = await self._producer.start(task, Options.from_keywords(options, output), key)
        return AsyncSubagent(self._producer, report.id, output, options.get("cwd"))

    def map(
        self,
        tasks: Iterable[Item] | AsyncIterable[Item],
        *,
        output: type[Output] | None = None,
        key: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        retry_model: str | None = None,
        **options: Unpack[StartOptions],
    ) -> AsyncReports[Output]:
        """Run a subagent for each task, `concurrency` at a time, and yield the reports as they settle.

        Run again with the same `key`, it runs only what has not completed. `budget` caps the whole batch.
        An item that fails, or failed in an earlier run, starts afresh on `retry_model`.
        """
        return AsyncReports(Batch(self._producer, key, concurrency, output, options, retry_model), tasks)

    async def subagent(self, id: str, *, output: type[Output] | None = None) -> AsyncSubagent[Output]:
        """A handle to a session of any conversation."""
        limits.check_type("session id", id, str)
        subagent = AsyncSubagent(self._producer, id, output)
        await (await self._producer.store()).sessions.conversation(id)  # It must exist.
        return subagent

    async def subagents(self, *, patches: bool = True) -> list[Report]:
        """This conversation's sessions, descendants included, oldest first. It is quicker without `patches`."""
        store = await self._producer.store()
        return answerable_in(await store.sessions.of_conversation(self.conversation, patches=patches), self)

    async def recent(self, limit: int = 20, *, patches: bool = False) -> list[Report]:
        """The latest sessions of all conversations, newest first. Their patches are left out unless asked for."""
        if type(limit) is not int or limit < 1:
            raise InvalidInputError("The limit must be a whole number above 0.")
        return (await self.sessions(limit=limit, patches=bool(patches))).reports

    async def sessions(
        self, *, limit: int = 20, cursor: str | None = None, patches: bool = False, **filters: Unpack[SessionFilters]
    ) -> SessionPage:
        """A page of the sessions, of any conversation, that pass every filter. The newest come first.

        For the next page, pass its `next_cursor` as `cursor`. Patches are left out unless asked for.
        """
        query = SessionQuery.checked(limit=limit, cursor=cursor, patches=patches, **filters)
        page = await (await self._producer.store()).sessions.find(query)
        answerable_in(page.reports, self)
        return page

    async def usage(
        self, by: Grouping = "day", *, since: date | None = None, until: date | None = None
    ) -> list[Spending]:
        """What the model calls of all conversations used, by day, model or preset. Deleted sessions still count.

        Days are in UTC. `since` is the first that counts, and `until` the first that does not.
        """
        query = SpendingQuery.checked(by=by, since=since, until=until)
        return await (await self._producer.store()).ledger.totals(query)

    async def conversation_of(self, id: str) -> str:
        """The conversation that a session is in. A conversation's own id is returned as it is."""
        limits.check_type("id", id, str)
        store = await self._producer.store()
        with suppress(NotFoundError):
            return await store.sessions.conversation(id)
        if await store.conversations.exists(id):
            return id
        shown = limits.shorten(id, 80)
        raise NotFoundError(f"There is no session or conversation '{shown}'. `squad ls` shows the recent ones.")

    async def cancel(self, session: str | None = None) -> list[Report]:
        """Stop all that is unsettled in this conversation, or else in the tree of `session`.

        Returns the reports of what it cancelled, once they have settled or after 10 s.
        """
        limits.check_type("session id", session, str | None)
        return await cancel_and_settle(self._producer, session)

    async def asks(self, *, everywhere: bool = False) -> list[Ask]:
        """The open approvals and questions of this conversation, or of all, beginning with the next to expire."""
        store = await self._producer.store()
        asks = await store.asks.open(None if everywhere else self.conversation)
        return answerable(asks, self)

    async def approve(self, id: str, *, always: bool = False) -> None:
        """Let an ask's call run, once. `always` also covers the same request for the rest of its tree."""
        await AsyncAnswers(self._producer).approve(id, always=always)

    async def deny(self, id: str, reason: str = "") -> None:
        """Refuse an ask's call, or decline its question. The model reads the reason."""
        await AsyncAnswers(self._producer).deny(id, reason)

    async def answer(self, id: str, text: str) -> None:
        """Answer a question. As with `approve` and `deny`, a second answer is a `ConflictError`."""
        await AsyncAnswers(self._producer).answer(id, text)

    async def steers(
        self,
        timeout: float | None = None,
        *,
        inbox: str | None = None,
        follow: bool = False,
        output: type[Output] | None = None,
    ) -> AsyncGenerator[AsyncSteer[Output], None]:
        """Unacknowledged steers in order, until none is left or to come. Moving past one acknowledges it.

        Those of a named `inbox` go to one reader each. With `follow`, it waits for more for ever.
        """
        limits.check_type("timeout", timeout, int | float | None)
        if inbox is not None:
            limits.check_name("inbox", inbox)
        mailboxes = (await self._producer.store_to_wait_on()).mailboxes
        began = time.monotonic()
        while True:
            async with AsyncExitStack() as loan:
                try:
                    left = None if timeout is None else began + timeout - time.monotonic()
                    if inbox is None:
                        received = await mailboxes.receive(self._producer.terms.mailbox, 1, left, follow=follow)
                    else:
                        seconds = self._producer.lease_seconds
                        borrowing = mailboxes.borrow(inbox_mailbox(inbox), left, follow=follow, loan_seconds=seconds)
                        received = await loan.enter_async_context(borrowing)
                except TimeoutError:
                    raise TimeoutError(f"No more steers came within {timeout} s. Their sessions go on.") from None
                if not received:
                    return
                id, text, report = received[0]
                steer = AsyncSteer(id, report.id, text, typed(report, output), partial(mailboxes.acknowledge, [id]))
                yield steer
                await steer.ack()

    async def save_handoff(self, path: str, content: str) -> None:
        await (await self._producer.store()).conversations.save_handoff(self._producer.terms, path, content)

    async def read_handoff(self, path: str) -> str:
        return await (await self._producer.store()).conversations.read_handoff(self.conversation, path)

    async def handoffs(self) -> list[str]:
        return await (await self._producer.store()).conversations.handoffs(self.conversation)

    async def presets(self) -> list[Preset]:
        return list((await self._producer.catalog()).presets.values())

    async def preset(self, name: str) -> Preset:
        limits.check_type("preset name", name, str)
        return (await self._producer.catalog(name)).preset(name)

    async def skills(self) -> list[Skill]:
        return list((await self._producer.catalog()).skills.values())

    async def skill(self, name: str) -> Skill:
        return (await self._producer.catalog()).skill(name)

    def tools(self) -> AsyncTools:
        return self._tools

    @cached_property
    def _tools(self) -> AsyncTools:
        return AsyncTools(self._producer)

    async def workers(self) -> list[WorkerInfo]:
        """The workers that are alive now."""
        return (await (await self._producer.store()).fleet.state()).workers

    async def diagnostics(self) -> Diagnostics:
        """The facts behind `squad doctor`. It may start the local Redis, but never a worker."""
        return await diagnose(self._producer)

    async def delete(self) -> None:
        """Remove this conversation and all that it stored. A `ConflictError` if any session is unsettled."""
        await (await self._producer.store()).conversations.delete(self.conversation)

    async def close(self) -> None:
        await self._producer.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
