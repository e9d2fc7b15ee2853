"""The work behind `map`. batch_source.py hands it the items."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast

from squad.catalog import Catalog
from squad.client.batch_retries import Entry, check_retryable, has_broken_check, key_after
from squad.client.producer import Producer, fingerprint
from squad.core import limits
from squad.core.asks import Ask
from squad.core.errors import InvalidInputError, NoRouteError
from squad.core.options import Options, StartOptions
from squad.core.output_types import typed
from squad.core.reports import Report, Usage
from squad.sessions.plan import Plan
from squad.snapshots.git import GitError
from squad.store.batches import Endings, open_batch
from squad.store.sessions import Retry

Item = str | Mapping[str, Any]
"""A task; or a mapping with `task` and any options of `start`."""

DEFAULT_CONCURRENCY = 32
_CHUNK = 200
_INCIDENTAL = Options.incidental()
_ROUTING = {"model", "attempts", "preset", "queue"}
_FILES = {"files", "cwd", "isolation", "base", "repo", "ref", "preset", "attempts"}
_GO_ON = "Your last turn was cut short. Go on from where you were, and finish the task."
_PASS = "Your last turn ended with its check failing. Find the cause, and finish the task."
_CORRECT = "Reply with the corrected JSON alone."


class Batch:
    _catalog: Catalog
    """Read once, so that an edit to a preset cannot make one run's items differ."""

    def __init__(
        self,
        producer: Producer,
        key: str | None,
        concurrency: int,
        output: Any,
        shared: StartOptions,
        retry_model: str | None,
    ) -> None:
        if key is not None:
            limits.check_name("key", key)
        if type(concurrency) is not int or concurrency < 1:
            raise InvalidInputError("The concurrency must be a whole number above 0.")
        limits.check_type("retry_model", retry_model, str | None)
        self._retry_model = retry_model
        self._producer, self._key, self._concurrency, self._output = producer, key, concurrency, output
        self._shared: StartOptions = {**shared, "budget": None}
        self._options = self._with({})
        self._budget = Options.from_keywords(shared).budget
        self._scope = f"batch:{fingerprint(key or secrets.token_hex())}"
        self._terms = producer.terms
        self._endings: Endings | None = None
        self._occurrences: Counter[str] = Counter()
        self._count = 0
        self._has_started_any = False
        self._ready: list[Report] = []
        self.in_flight: dict[str, Entry] = {}
        """Each session's item."""
        self.is_cancelled = False

    @property
    def room(self) -> int:
        """The first item goes alone, so that the others find its prompt and files stored."""
        return min(self._concurrency - len(self.in_flight), _CHUNK if self._count else 1)

    async def advance(self, items: Sequence[Item], *, more: bool) -> list[Report]:
        """Start the items, and return what has settled. It waits for that only when nothing else can be done."""
        if items:
            await self._open(has_own_checks=isinstance(items[0], Mapping) and "check" in items[0])
            first, self._count = self._count, self._count + len(items)
            await _all(self._start(first + offset, item) for offset, item in enumerate(items))
        if self.in_flight:
            endings = await self._open()
            ended = await endings.among(self.in_flight, wait=not self._ready and not (more and self.room))
            retries = []
            for report in ended:
                if self._is_for_retry(entry := self.in_flight.pop(report.id), report) and not has_broken_check(report):
                    retries.append(self._retry_elsewhere(entry, report))
                else:
                    self._settle(entry, report)
            await _all(retries)
        ready, self._ready = self._ready, []
        return ready

    async def asks(self) -> list[Ask]:
        """The open ones of its conversation, which on a later run is not the client's."""
        return await (await self._producer.store()).asks.open(self._terms.id)

    async def cancel(self) -> None:
        self.is_cancelled = True
        await asyncio.gather(*map(self._cancel, tuple(self.in_flight)))

    async def _cancel(self, session: str) -> None:
        await (await self._producer.store()).sessions.cancel(session)

    async def close(self) -> None:
        if self._endings:
            self._endings.close()

    async def _open(self, *, has_own_checks: bool = False) -> Endings:
        if self._endings is None:
            # What is wrong with every item is an error, not ten thousand failed reports.
            self._catalog = await self._producer.catalog(self._options.preset)
            trial = self._options.model_copy(update={"check": "true"}) if has_own_checks else self._options
            with suppress(NoRouteError):  # The items may name models of their own.
                self._plan("trial", trial)
            if self._retry_model is not None:
                self._plan("trial", trial, self._retry_model)
            connection = (await self._producer.store_to_wait_on()).connection
            key = self._key and f"\nbatch {self._key}"
            conversation = await open_batch(connection, self._terms, key, self._scope, self._budget)
            self._terms = replace(self._terms, id=conversation)
            self._endings = Endings(connection, self._terms.id)
        return self._endings

    async def _start(self, index: int, item: Item) -> None:
        task, own = (item.get("task"), {**item}) if isinstance(item, Mapping) else (item, {})
        own.pop("task", None)
        plan = None
        try:
            for name in own:
                limits.check_type("name of an option", name, str)
            options = self._with(own) if own else self._options
            plan = self._plan(cast(str, task), options)
            report = await self._producer.submit(plan, options, self._terms, self._retry(plan.session.task, options))
            self._has_started_any = True
            await self._take_up(Entry(index, plan.session.task, options), report)
        except (InvalidInputError, NoRouteError, GitError) as error:
            if isinstance(error, NoRouteError):
                is_shared = index == 0 and not own.keys() & _ROUTING
            else:  # Once an item has a plan, only its files can still be wrong.
                is_shared = plan is not None and not self._has_started_any and not own.keys() & _FILES
            if is_shared:
                raise  # It is the batch's own model or repository, so the other items would fail alike.
            self._ready.append(self._refused(index, task, own, error))

    def _plan(self, task: str, options: Options, model: str | None = None) -> Plan:
        """`model` takes the place of the item's own, and of one that the client gives to all subagents."""
        origin = self._producer.origin
        if model is not None:
            options = _on_model(options, model)
            if origin.lineage.pinned_model:
                origin = replace(origin, lineage=origin.lineage.model_copy(update={"pinned_model": model}))
        plan = self._producer.plan(task, options, self._catalog, origin)
        if model is not None:
            is_isolated = plan.wants_isolation or options.repo is not None or options.base is not None
            check_retryable(plan.spec.run.protect, is_isolated=is_isolated)
        budgets = {**plan.session.budgets, self._scope: None}
        session = replace(plan.session, budgets=budgets, resumed_max_iterations=plan.spec.run.max_iterations)
        return plan._replace(session=session)

    async def _take_up(self, entry: Entry, report: Report) -> None:
        """`report` is of a new session, or of the one that an earlier run gave this item."""
        report = await entry.latest(report, (await self._producer.store()).connection, self._output)
        checked = typed(report, self._output)
        if checked.status == "completed":
            return self._settle(entry, report)
        if self._is_for_retry(entry, report):
            return await self._retry_elsewhere(entry, report)
        if report.settled:
            # Its history holds what it has already done, which a new session would do again.
            once = Retry(key=f"\nagain {report.id} {report.finished_at}", fingerprint="")
            go_on = _PASS if report.finish_reason == "check" else _GO_ON
            text = f"{checked.error}\n{_CORRECT}" if report.status == "completed" else go_on
            await self._producer.deliver(report.id, text, terms=self._terms, retry=once)
        self.in_flight[report.id] = entry
        if self.is_cancelled:  # While this start was under way.
            await self._cancel(report.id)
        return None

    def _is_for_retry(self, entry: Entry, report: Report) -> bool:
        return (
            bool(self._retry_model)
            and not self.is_cancelled
            and entry.deserves(self._retry_model, typed(report, self._output))
        )

    async def _retry_elsewhere(self, entry: Entry, failed: Report) -> None:
        """In a new session, because the other model's dead ends would mislead it and be paid for again."""
        model = cast(str, self._retry_model)
        try:
            plan, once = self._plan(entry.task, entry.options, model), key_after(failed, model)
            report = await self._producer.submit(plan, _on_model(entry.options, model), self._terms, once)
        except (InvalidInputError, NoRouteError, GitError) as error:
            failed = typed(failed, self._output)
            problem = f"{failed.error}\nIt could not be given to {model}: {error}"
            return self._settle(entry, failed.model_copy(update={"error": problem}))
        entry.move_on(failed, model)
        return await self._take_up(entry, report)

    def _with(self, own: Mapping[str, Any]) -> Options:
        given = {**self._shared, **own}
        keywords = cast(StartOptions, {"notify_parent": given.get("inbox") is not None, **given})
        return Options.from_keywords(keywords, self._output)

    def _retry(self, task: str, options: Options) -> Retry | None:
        """No user's key holds a line break, so these cannot collide with one."""
        if self._key is None:
            return None
        origin = self._producer.origin
        content = fingerprint(self._key, task, origin.cwd, origin.lineage.pinned_model, options.identity(_INCIDENTAL))
        self._occurrences[content] += 1
        return Retry(key=f"\nitem {content} {self._occurrences[content]}", fingerprint="")

    def _settle(self, entry: Entry, report: Report) -> None:
        total = entry.spent + report.total_usage if entry.retried_on else report.total_usage
        self._ready.append(typed(report, self._output).model_copy(update={"index": entry.index, "total_usage": total}))

    def _refused(self, index: int, task: object, own: Mapping[str, Any], error: Exception) -> Report:
        now = datetime.now(UTC)
        return Report(
            id="",
            index=index,
            label="",
            preset="",
            model="",
            task=task if isinstance(task, str) else "",
            metadata=_if_valid(own.get("metadata")),
            conversation=self._terms.id,
            status="failed",
            finish_reason="error",
            error=str(error),
            usage=Usage(),
            created_at=now,
            finished_at=now,
        )


def _on_model(options: Options, model: str) -> Options:
    if isinstance(options.attempts, tuple):
        return options.model_copy(update={"attempts": (model,)})
    return options.model_copy(update={"model": model})


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """An error is raised only when the others have ended, so that no session is started unseen."""
    for outcome in await asyncio.gather(*steps, return_exceptions=True):
        if outcome is not None:
            raise outcome


def _if_valid(metadata: object) -> dict[str, Any]:
    """It may be why the item was refused, and the report must still serialise."""
    with suppress(InvalidInputError):
        return Options.checked(metadata=metadata).metadata or {}
    return {}
