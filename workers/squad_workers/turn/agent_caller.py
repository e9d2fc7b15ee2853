"""An agent as the caller of the delegation, skill and handoff tools."""

import asyncio
import hashlib
import json
from dataclasses import dataclass, replace
from typing import Any

from squad.catalog import Catalog
from squad.core import limits
from squad.core.options import Options
from squad.core.reports import Report
from squad.core.spec import SessionSpec
from squad.sessions.apply import Applier
from squad.sessions.initial_files import with_files
from squad.sessions.plan import Origin, plan
from squad.store.conversations import Terms
from squad.store.store import Store
from squad.store.turns import Actor
from squad.tools.caller import Started
from squad_workers.leases import Holding
from squad_workers.processes.shield import see_through
from squad_workers.turn.services import Services
from squad_workers.turn.store_journal import StoreJournal
from squad_workers.workspace.isolated import IsolatedWorkspace


@dataclass(frozen=True)
class AgentCaller:
    services: Services
    journal: StoreJournal
    terms: Terms
    spec: SessionSpec
    origin: Origin
    queue: str
    holding: Holding
    isolated: IsolatedWorkspace | None

    @property
    def actor(self) -> Actor:
        return self.journal.actor

    def sees_whole(self, result: dict[str, Any]) -> bool:
        return len(json.dumps(result, ensure_ascii=False)) <= limits.TOOL_OUTPUT_CHARACTERS

    async def store(self) -> Store:
        return self.services.store

    async def catalog(self) -> Catalog:
        return await self.services.blobs.catalog(self.terms.id, self.spec)

    async def start(self, task: str, options: Options) -> Started:
        store, actor = self.services.store, self.actor
        # The same call gets the same id when it is replayed after a crash, so it makes no second child.
        child = hashlib.sha256(f"{actor['session']} {actor['position']}".encode()).hexdigest()[:16]
        origin = self.origin
        if self.isolated:
            origin = replace(origin, checkout=(self.isolated.checkout.root, self.isolated.checkout.files))
        planned = await asyncio.to_thread(plan, child, task, options, origin, await self.catalog())
        new, spec = await with_files(planned, options, origin, store, self.terms.id), planned.spec
        queue = new.queue or self.queue
        for model in new.models:
            await self.services.check_route(store.fleet, queue, model, spec)
        return Started(await store.sessions.start(new, self.terms, actor=actor), (*spec.tools, *spec.worker_tools))

    async def apply(self, session: str) -> list[str]:
        applier = Applier(self.services.store, session, self.terms.id, self.holding.guard)
        if self.isolated:
            applying = applier.to_checkout(self.isolated.checkout.tracker, self.origin.cwd, self.actor["session"])
        else:
            applying = applier.to_repository(self.origin.cwd, confined=True)
        # A cancel waits for it, so that no file changes once the session has settled.
        return await see_through(asyncio.create_task(applying))

    async def message(self, session: str, text: str, *, notify: bool | None, conversation: str | None) -> Report:
        limits.check_text("message", text)
        sessions = self.services.store.sessions
        return await sessions.message(session, text, notify=notify, conversation=conversation, actor=self.actor)
