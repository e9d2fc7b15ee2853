"""Puts together the agent for a claimed session: its model, its prompt and its tools."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from squad import routes
from squad.blobs import Blob
from squad.errors import NoRouteError
from squad.planning import Origin
from squad.route_check import can_route
from squad.spec import SessionSpec
from squad.store.conversations import Terms
from squad.tools import names
from squad.tools.shared import SHARED_TOOLS
from squad_workers.agent.loop import Agent
from squad_workers.agent.model import Model
from squad_workers.agent.prompt import read_project_notes, system_prompt
from squad_workers.agent.toolbox import Granted, Toolbox
from squad_workers.caller import AgentCaller
from squad_workers.journal import StoreJournal, notice
from squad_workers.leases import Holding
from squad_workers.llm.admitting import Admitting
from squad_workers.llm.retrying import PostponedError, Retrying
from squad_workers.services import Services
from squad_workers.tools import CODING_TOOLS, Workbench
from squad_workers.workspace.shared import shared_directory


@dataclass
class Assembly:
    services: Services
    holding: Holding
    journal: StoreJournal
    session: dict[str, Any]

    @cached_property
    def spec(self) -> SessionSpec:
        return SessionSpec.model_validate_json(self.session["spec"])

    async def agent(self) -> Agent:
        model = await self._route()
        directory = shared_directory(self.spec.cwd, self.services.settings.workspace_roots)
        prompt = await self._system_prompt(directory, model)
        toolbox = self._toolbox(await self._bench(directory), model.model)
        return Agent(await self._model(model.model), toolbox, self.journal, prompt, self.spec.max_iterations)

    async def _model(self, name: str) -> Model:
        """Retries go through admission, so they count against budgets and limits like any other call."""
        services = self.services
        model, facts, paces = await services.models.open(name)
        admitting = Admitting(model, name, facts, paces, services.store.admission, self.holding.lease, self.journal)
        announce = partial(self.journal.announce, "retry")
        return Retrying(admitting, services.settings.model_attempts, announce, int(self.session.get("attempts", 0)))

    async def _route(self) -> routes.Resolved:
        name, replaceable = self.session["model"], self.spec.model_is_replaceable and "system" not in self.session
        try:
            return routes.resolve(name, self.services.info.routes, replaceable=replaceable)
        except NoRouteError:
            workers = (await self.services.store.fleet.state()).workers
            if any(self.session["queue"] in w.queues and can_route(w, name, replaceable=replaceable) for w in workers):
                raise PostponedError(0.2, f"It waits for a worker that has a route to {name}.") from None
            raise

    async def _system_prompt(self, directory: Path, model: routes.Resolved) -> str:
        """The first claim builds it, and fixes it together with the model."""
        blobs, conversation = self.services.blobs, self.session["conversation"]
        if "system" in self.session:
            return await blobs.text(conversation, self.session["system"])
        notes = await asyncio.to_thread(read_project_notes, directory) if self.spec.lineage.project_files else ""
        skills = (await blobs.catalog(conversation, self.spec)).skills
        prompt = system_prompt(await blobs.text(conversation, self.spec.prompt), str(directory), notes, skills)
        replaced = f"No key reaches {self.session['model']}, so this session runs on {model.model}."
        events = [notice("model_replaced", replaced)] if model.replaced else []
        await self.services.store.turns.prepare(self.holding.lease, model.model, Blob(prompt.encode()), events)
        return prompt

    async def _bench(self, directory: Path, readable: Sequence[Path] = ()) -> Workbench:
        benches, session = self.services.benches, self.holding.lease["session"]
        bench = await benches.open(session, self.spec, directory, self.holding.guard, readable)
        if warning := benches.warning(session, self.spec):
            await self.journal.announce("no_sandbox", warning)
        return bench

    def _toolbox(self, bench: Workbench, model: str) -> Toolbox:
        services = self.services
        origin = Origin(bench.root, self.spec.lineage, model)
        terms = Terms(self.session["conversation"])
        caller = AgentCaller(services, self.journal, terms, self.spec, origin, self.session["queue"])
        return Toolbox(
            Granted(CODING_TOOLS[name], bench) if name in CODING_TOOLS else Granted(SHARED_TOOLS[name], caller)
            for name in (*self.spec.tools, *names.ALWAYS)
            if name in CODING_TOOLS or name in SHARED_TOOLS
        )
