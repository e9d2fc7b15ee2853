"""Puts together the agent for a claimed session: its model, its prompt and its tools."""

import asyncio
from dataclasses import dataclass
from functools import partial

from squad.catalog.tool_aliases import MEANINGS, tools_named
from squad.config import routes
from squad.core import limits, tool_names
from squad.core.blobs import Blob
from squad.core.errors import NoRouteError
from squad.sessions.plan import Origin
from squad.sessions.route_check import can_route
from squad.store.codec import ClaimedSession
from squad.store.conversations import Terms
from squad.tools.ask import ask_user
from squad.tools.table import SHARED_TOOLS
from squad_workers.agent import answers
from squad_workers.agent.attachments import Showing
from squad_workers.agent.loop import Agent
from squad_workers.agent.prompt import SITUATION, system_prompt
from squad_workers.agent.toolbox import Granted, Toolbox
from squad_workers.extensions.registry import Selection
from squad_workers.leases import Holding
from squad_workers.llm.live_text import Streaming
from squad_workers.llm.retry import PostponedError, Retrying
from squad_workers.llm.tuning import Tuned
from squad_workers.tools import CODING_TOOLS, COMPANIONS
from squad_workers.turn import situation, skill_files
from squad_workers.turn.admission_gate import Admitting
from squad_workers.turn.agent_caller import AgentCaller
from squad_workers.turn.approvals import Approvals
from squad_workers.turn.briefing import Briefing
from squad_workers.turn.fallbacks import next_model
from squad_workers.turn.rules import RuleFiles
from squad_workers.turn.services import Services
from squad_workers.turn.store_journal import StoreJournal, notice
from squad_workers.turn.workplace import Workplace


async def route(services: Services, session: ClaimedSession) -> routes.Resolved:
    name, replaceable = session.model, session.spec.model_is_replaceable and session.system is None
    others = session.spec.other_models if session.system is None else ()
    try:
        return routes.resolve(name, services.info.routes, replaceable=replaceable, others=others)
    except NoRouteError:
        workers = (await services.store.fleet.state()).workers
        peers = [each for each in workers if session.queue in each.queues]
        if any(can_route(each, name, replaceable=replaceable, others=others) for each in peers):
            raise PostponedError(0.2, f"It waits for a worker that has a route to {name}.") from None
        raise


@dataclass
class Assembly:
    services: Services
    holding: Holding
    journal: StoreJournal
    session: ClaimedSession
    workplace: Workplace

    async def agent(self, route: routes.Resolved) -> Agent:
        services, name = self.services, route.model
        own = await services.extensions.select(self.session.spec.worker_tools)
        digest = self.session.spec.output_schema
        schema = await services.blobs.text(self.session.conversation, digest) if digest else None
        prompt = await self._system_prompt(route, own, schema)
        await self._brief(prompt)
        await self._unpack_skills()
        if warning := services.benches.warning(self.session.id, self.session.spec):
            await self.journal.announce("no_sandbox", warning)
        model, facts, paces, efforts = await services.models.open(name)
        model = Streaming(services.observer(self.session).model(model, name), self.journal)
        # Retries go through admission, so they count against budgets and limits like any other call.
        admitting = Admitting(model, name, facts, paces, services.store.admission, self.holding.lease, self.journal)
        read_blob = partial(services.store.conversations.blob, self.session.conversation)
        showing = Showing(admitting, facts.sight, read_blob, self.journal.announce)
        run, attempts = self.session.spec.run, services.settings.model_attempts
        has_fallback = bool(run.fallbacks and next_model(self.session, name, services.info.routes))
        retrying = Retrying(showing, attempts, self._note_retry, self.session.attempts, has_fallback)
        tuned = Tuned(retrying, run.effort, run.model_options or {}, efforts, self.journal.announce)
        toolbox = self._toolbox(name, own)
        max_iterations = run.max_iterations or limits.MODEL_CALLS_PER_TURN
        approvals = await self._approvals(toolbox, own)
        return Agent(tuned, toolbox, self.journal, prompt, max_iterations, facts.window, schema, approvals)

    async def _approvals(self, toolbox: Toolbox, own: Selection) -> Approvals:
        services, session, guarded = self.services, self.session, set[str]()
        for name in (*session.spec.run.approve, *services.settings.approve):
            tools = tools_named(name, toolbox.names)
            if own.tools:
                tools.update(tool.name for tool in (await services.extensions.select([name])).tools)
            if not (tools or session.system or name.lower() in MEANINGS) and name in session.spec.run.approve:
                await self.journal.announce("approve", f"`approve` names {name}, which is no tool of this session.")
            guarded |= tools
        bench = self.workplace.bench
        return Approvals(services.store.asks, services.settings, session, self.journal, toolbox, bench, guarded)

    async def _brief(self, prompt: str) -> None:
        briefing = Briefing(self.journal, self.workplace.bench, prompt)
        if self.session.system:
            await briefing.update(self._facts())
        if self.session.spec.lineage.project_files:
            self.journal.postscript = briefing.rules_for

    def _facts(self) -> str:
        spec, settings = self.session.spec, self.services.settings
        has_network = settings.sandbox_network and spec.lineage.network
        may_ask = spec.run.asks and "hosts" not in settings.sandbox_forbid
        return situation.standing_facts(self.workplace.bench, spec, has_network=has_network, may_ask_for_hosts=may_ask)

    async def _unpack_skills(self) -> None:
        spec = self.session.spec
        skills = (await self.services.blobs.catalog(self.session.conversation, spec)).skills.values()
        if "run_command" in spec.tools and any(skill.files for skill in skills):
            await asyncio.to_thread(skill_files.unpack, self.services.benches.skills_folder(spec), skills)

    async def _note_retry(self, reason: str, attempts: int) -> None:
        await self.services.store.turns.notice(self.holding.lease, [notice("retry", reason)], attempts=attempts)

    async def _system_prompt(self, model: routes.Resolved, own: Selection, schema: str | None) -> str:
        """The first claim builds it, and fixes it together with the model."""
        blobs, conversation = self.services.blobs, self.session.conversation
        if self.session.system:
            return await blobs.text(conversation, self.session.system)
        spec, bench = self.session.spec, self.workplace.bench
        rules = (
            await asyncio.to_thread(RuleFiles(bench.root, bench.hidden).opening) if spec.lineage.project_files else []
        )
        skills = (await blobs.catalog(conversation, spec)).skills.values()
        sections = [*(rule.section for rule in rules), answers.instructions(schema) if schema else ""]
        preset_prompt = await blobs.text(conversation, spec.prompt)
        prompt = system_prompt(preset_prompt, self.workplace.description, skills, *sections, asks=spec.run.asks)
        prompt += f"{SITUATION}{self._facts()}\n{await situation.git_state(bench)}"
        replaced = f"No key reaches {self.session.model}, so this session runs on {model.model}."
        events = [notice("model_replaced", replaced)] if model.replaced else []
        events += [notice("rule_file", rule.problem) for rule in rules if rule.problem]
        events += [notice("tools_missing", own.warning)] if own.warning else []
        await self.services.store.turns.prepare(self.holding.lease, model.model, Blob(prompt.encode()), events)
        return prompt

    def _toolbox(self, model: str, own: Selection) -> Toolbox:
        services, bench, isolated = self.services, self.workplace.bench, self.workplace.isolated
        origin = Origin(bench.root, self.session.spec.lineage, model, run=self.session.spec.run)
        terms = Terms(self.session.conversation)
        caller = AgentCaller(
            services, self.journal, terms, self.session.spec, origin, self.session.queue, self.holding, isolated
        )
        built_in = [
            Granted(CODING_TOOLS[name], bench) if name in CODING_TOOLS else Granted(SHARED_TOOLS[name], caller)
            for name in (*self.session.spec.tools, *tool_names.ALWAYS)
            if name in CODING_TOOLS or name in SHARED_TOOLS
        ]
        built_in += [Granted(tool, bench) for name in self.session.spec.tools for tool in COMPANIONS.get(name, ())]
        built_in += [Granted(ask_user, None)] if self.session.spec.run.asks else []
        granted = [*built_in, *(Granted(tool, self.holding) for tool in own.tools)]
        return services.observer(self.session).toolbox(granted)
