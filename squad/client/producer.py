"""One conversation's link to a fleet, hub or local. Both clients and the outside tools are thin over it."""

import asyncio
import copy
import hashlib
import json
import logging
import os
import secrets
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict

from squad.archive import open_archive
from squad.catalog import Catalog, load_catalog
from squad.client import caller_span
from squad.client.outside_parent import OutsideParent
from squad.config import routes
from squad.config.settings import Settings
from squad.core import limits
from squad.core.attachments import Attached
from squad.core.errors import InvalidInputError
from squad.core.options import Options
from squad.core.reports import Budget, Report
from squad.core.spec import Lineage
from squad.local.stack import LocalStack
from squad.sessions import model_choice
from squad.sessions.apply import Applier
from squad.sessions.attached_files import read_attached
from squad.sessions.fork import plan_fork
from squad.sessions.initial_files import with_files
from squad.sessions.past import Past
from squad.sessions.plan import Origin, Plan, existing_directory, plan
from squad.sessions.roots import Roots
from squad.sessions.route_check import RouteCheck
from squad.store.address import Address
from squad.store.broker import DEFAULT_QUEUE
from squad.store.conversations import Terms
from squad.store.sessions import Retry
from squad.store.store import Store
from squad.tools.caller import Started

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 15


class Setup(TypedDict):
    """What a client hands on to one for another conversation. Retention and budget are a conversation's own."""

    redis_url: str | None
    cwd: Path
    model: str | None
    project_files: bool


class Producer:
    actor = None
    is_passive = False
    """Whether its waiting and watching must change nothing, not even by resuming work."""
    _patience: float = _PATIENCE_SECONDS
    _parent = OutsideParent()

    def __init__(
        self,
        redis_url: str | None,
        *,
        cwd: str | os.PathLike[str] | None,
        conversation: str | None,
        model: str | None,
        project_files: bool,
        retention: float | None,
        budget: Budget | None = None,
    ) -> None:
        limits.check_type("redis_url", redis_url, str | None)
        limits.check_type("model", model, str | None)
        limits.check_type("cwd", cwd, str | os.PathLike | None)
        settings = Settings.load()
        self.terms = _terms(conversation, retention, budget)
        url = settings.hub_url(redis_url)
        self._fleet = Address.parse(url) if url else LocalStack(settings)
        self.local = self._fleet if isinstance(self._fleet, LocalStack) else None
        archive_url = self.local.archive_url if self.local else settings.archive_url
        self.archive = open_archive(archive_url, settings.archive_options)
        lineage = Lineage(
            pinned_model=settings.model if model is None else model,
            project_files=project_files,
            local=self.local is not None,
            **settings.model_dump(include={"default_provider", "default_model", "default_preset", "model_aliases"}),
        )
        if lineage.pinned_model is not None:
            model_choice.named(lineage.pinned_model, lineage)
        self.origin = Origin(existing_directory(Path(cwd or settings.cwd or ".")), lineage)
        self._stores: dict[asyncio.AbstractEventLoop, Store] = {}
        self._check_route = RouteCheck()
        self.lease_seconds = settings.lease_seconds
        self.setup = Setup(redis_url=url, cwd=self.origin.cwd, model=lineage.pinned_model, project_files=project_files)

    @property
    def is_connected(self) -> bool:
        return bool(self._stores)

    def serving(self, parent: OutsideParent) -> "Producer":
        """This one, on the same connections, as the caller of that parent's tools."""
        serving = copy.copy(self)
        serving._parent = parent
        return serving

    def confined(self, roots: Roots, cwd: Path, patience: float) -> "Producer":
        """This one, before it has connected, for a server's callers. It rides out `patience` seconds of an outage."""
        confined = copy.copy(self)
        confined.origin, confined._patience = replace(self.origin, cwd=cwd, roots=roots), patience
        return confined

    def joining(
        self,
        conversation: str | None,
        model: str | None,
        project_files: bool,
        retention: float | None,
        budget: Budget | None,
    ) -> "Producer":
        """This one, on the same connections, in another conversation. It can leave out project files, not add them."""
        lineage, joining = self.origin.lineage, copy.copy(self)
        if model is not None:
            model_choice.named(model, lineage)
        own = {"pinned_model": model or lineage.pinned_model, "project_files": project_files and lineage.project_files}
        joining.origin = replace(self.origin, lineage=lineage.model_copy(update=own))
        joining.terms = _terms(conversation, retention, budget)
        return joining

    def sees_whole(self, result: dict[str, Any]) -> bool:
        return self._parent.sees_whole(result)

    async def store(self) -> Store:
        """Connections belong to one event loop, so a forked child, whose loop is new, gets its own."""
        if self.local:
            await self.local.ensure_redis()
        loop = asyncio.get_running_loop()
        if loop not in self._stores:
            address = self._fleet if isinstance(self._fleet, Address) else self._fleet.address
            for closed in [other for other in self._stores if other.is_closed()]:
                del self._stores[closed]
            self._stores[loop] = Store(address, self._patience, self._check_hope, self.archive)
        return self._stores[loop]

    async def store_to_wait_on(self) -> Store:
        """Work that `squad down` or a reboot interrupted goes on as soon as someone waits for it."""
        store = await self.store()
        if self.local and not self.is_passive:
            await self.local.resume_work(store.fleet, self._parent.patience)
        return store

    async def catalog(self, wanted: str | None = None) -> Catalog:
        """Any edit to the `wanted` preset, by default the default one, is seen at once."""
        cwd, lineage, within = self.origin.cwd, self.origin.lineage, self.origin.roots.folders
        wanted = wanted or lineage.default_preset
        return await asyncio.to_thread(load_catalog, cwd, lineage.project_files, wanted, within)

    async def start(self, task: str, options: Options, key: str | None = None) -> Started:
        if options.by_model:
            options = options.model_copy(update={"asks": self._parent.asks, "priority": self._parent.priority})
        planned = self.plan(task, options, await self.catalog(options.preset))
        cwd, pin = self.origin.cwd, self.origin.lineage.pinned_model
        # `squad run` turns asks on by itself on a terminal, and the same command elsewhere must find its session.
        retry = None if key is None else _retry(key, "start", task, cwd, pin, options.identity(without={"asks"}))
        report = await self.submit(planned, options, self.terms, retry)
        return Started(report, (*planned.spec.tools, *planned.spec.worker_tools))

    async def fork(self, session: str, text: str | None, step: int | None, options: Options, key: str | None) -> Report:
        store = await self.store()
        past = Past.after(await store.forks.original(session), step)
        catalog = await self.catalog(options.preset) if options.preset else None
        planned = self._routed(await plan_fork(secrets.token_hex(8), past, text, options, self.origin, store, catalog))
        retry = None if key is None else _retry(key, "fork", session, text, step, options.identity())
        conversation = past.original.session.conversation
        terms = self.terms if conversation == self.terms.id else Terms(conversation)
        report = await self.submit(planned, options, terms, retry)
        if past.warning:
            log.warning(past.warning)
        return report

    def plan(self, task: str, options: Options, catalog: Catalog, origin: Origin | None = None) -> Plan:
        return self._routed(plan(secrets.token_hex(8), task, options, origin or self.origin, catalog))

    def _routed(self, planned: Plan) -> Plan:
        if self.local:
            spec, known = planned.spec, self.local.routes
            for model in planned.session.models:
                routes.resolve(model, known, replaceable=spec.model_is_replaceable, others=spec.other_models)
        return planned

    async def submit(self, planned: Plan, options: Options, terms: Terms, retry: Retry | None) -> Report:
        attached = await read_attached(options.files, self.origin)
        store = await self.store()
        new = await with_files(planned, options, self.origin, store, terms.id)
        queue = await self._local_queue(store) or new.queue or DEFAULT_QUEUE
        if not self.local:
            for model in new.models:
                await self._check_route(store.fleet, queue, model, planned.spec)
        new = replace(new, queue=queue, attached=attached, traceparent=caller_span.current())
        return await store.sessions.start(new, terms, retry=retry)

    async def message(
        self,
        session: str,
        text: str,
        *,
        notify: bool | None,
        conversation: str | None = None,
        key: str | None = None,
        files: Sequence[str | os.PathLike[str]] = (),
    ) -> Report:
        limits.check_text("message", text)
        limits.check_type("notify_parent", notify, bool | None)
        paths = Options.checked(files=files).files
        retry = None if key is None else _retry(key, "message", session, text, notify, *paths)
        attached = await read_attached(paths, self.origin)
        return await self.deliver(
            session, text, terms=self.terms, retry=retry, notify=notify, conversation=conversation, attached=attached
        )

    async def deliver(
        self,
        session: str,
        text: str,
        *,
        terms: Terms,
        retry: Retry | None,
        notify: bool | None = None,
        conversation: str | None = None,
        attached: Sequence[Attached] = (),
    ) -> Report:
        store = await self.store()
        if self.local:
            # Binding the session to an environment without its key would fail it, and its work under way.
            report = await store.sessions.get(session, conversation=conversation)
            routes.resolve(report.model, self.local.routes, replaceable=report.usage.requests == 0)
        queue = await self._local_queue(store)
        return await store.sessions.message(
            session,
            text,
            attached=attached,
            notify=notify,
            conversation=conversation,
            queue=queue,
            terms=terms,
            retry=retry,
            traceparent=caller_span.current(),
        )

    async def apply(self, session: str) -> list[str]:
        applier = Applier(await self.store(), session, self.terms.id, roots=self.origin.roots)
        return await applier.to_repository(self.origin.cwd, confined=True)

    async def close(self) -> None:
        if store := self._stores.pop(asyncio.get_running_loop(), None):
            await store.close()
        if self.local:
            self.local.release()

    def _check_hope(self) -> None:
        if self.local:
            self.local.check_not_stopped()

    async def _local_queue(self, store: Store) -> str | None:
        return await self.local.ensure_worker(store.fleet, self._parent.patience) if self.local else None


def _terms(conversation: str | None, retention: float | None, budget: Budget | None) -> Terms:
    if conversation is not None:
        limits.check_name("conversation", conversation)
    if retention is not None and not (isinstance(retention, int | float) and 1 <= retention <= 1e10):
        raise InvalidInputError("The retention must be a number of seconds, from 1 to 10,000,000,000.")
    if not isinstance(budget, Budget | None):
        raise InvalidInputError("The budget must be a squad.Budget, such as Budget(usd=5).")
    return Terms(conversation or f"c{secrets.token_hex(8)}", retention, budget)


def fingerprint(*arguments: object) -> str:
    return hashlib.sha256(json.dumps(arguments, sort_keys=True, default=str).encode()).hexdigest()[:32]


def _retry(key: str, *arguments: object) -> Retry:
    limits.check_name("key", key)
    return Retry(key=key, fingerprint=fingerprint(*arguments))
