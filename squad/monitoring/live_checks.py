"""Checks that really call a model. Each is a small session, so it takes the workers' keys and the path of real work."""

import asyncio
import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress

from squad.client.async_client import AsyncSquad, AsyncSubagent
from squad.client.diagnostics import Diagnostics
from squad.config import routes
from squad.core.errors import SquadError
from squad.core.reports import Budget, Report
from squad.monitoring.doctor import reachable_routes
from squad.monitoring.findings import Finding, ok, problem, problem_from, warning
from squad.sessions import model_choice
from squad.store.broker import DEFAULT_QUEUE

_CHEAP_MODELS = {
    "anthropic": "anthropic/claude-haiku-4.5",
    "openai": "openai/gpt-5.4-mini",
    "gemini": "gemini/gemini-3-flash-preview",
    "openrouter": "openrouter/anthropic/claude-haiku-4.5",
    "cline": "cline/anthropic/claude-haiku-4.5",
}
_TASK = "Call read_handoff with the path word.txt. Then reply with the word in it, and nothing else."
_BUDGET = Budget(requests=4)
_SECONDS = 120
_ANOTHER_MODEL = "Name a model that can use tools, with --model."


async def try_models(squad: AsyncSquad, facts: Diagnostics, named: Sequence[str]) -> list[Finding]:
    """The `named` models, or else one on each route. `squad` is in a conversation of its own, which this deletes."""
    if facts.fleet is None:
        return [problem("No model was called, since the store cannot be read.", "Put Redis right first.")]
    reachable, word = reachable_routes(facts), f"squad-{secrets.token_hex(3)}"
    models = [model_choice.named(name, facts.lineage).name for name in named] or _one_on_each_route(facts, reachable)
    if not models or not reachable:
        return [
            problem("No model was called, since no worker has a route.", "Set a key, or name a model with --model.")
        ]
    await squad.save_handoff("word.txt", word)
    try:
        return await asyncio.gather(*(_try(squad, model, _queue_for(model, reachable), word) for model in models))
    finally:
        with suppress(SquadError):
            await squad.cancel()
            await squad.delete()


def _one_on_each_route(facts: Diagnostics, reachable: Mapping[str, frozenset[str]]) -> list[str]:
    """The user's own model stands for its route, since a server of theirs may have no other."""
    providers = frozenset[str]().union(*reachable.values())
    models = {provider: model for provider, model in _CHEAP_MODELS.items() if provider in providers}
    if own := facts.lineage.pinned_model or facts.lineage.default_model:
        with suppress(SquadError):  # The check of the presets reports it.
            model = routes.resolve(model_choice.named(own, facts.lineage).name, providers, replaceable=False).model
            models[model.partition("/")[0]] = model
    return list(models.values())


def _queue_for(model: str, reachable: Mapping[str, frozenset[str]]) -> str:
    queues = [queue for queue in reachable if model.partition("/")[0] in reachable[queue]] or list(reachable)
    return DEFAULT_QUEUE if DEFAULT_QUEUE in queues else queues[0]


async def _try(squad: AsyncSquad, model: str, queue: str, word: str) -> Finding:
    try:
        # With some effort, so that signed reasoning has to make the round trip too.
        agent = await squad.start(
            _TASK, preset="phantom", label="doctor", model=model, queue=queue, effort="low", budget=_BUDGET
        )
    except SquadError as error:
        return problem_from(error)
    try:
        report = await agent.wait(_SECONDS)
    except TimeoutError:
        report = await agent.get()
    return await _judge(agent, report, word)


async def _judge(agent: AsyncSubagent[None], report: Report[None], word: str) -> Finding:
    events = [event async for event in agent.events(follow=False)]
    faults = [event.text for event in events if event.type == "notice" and event.kind == "retry"]
    used_tool = any(event.type == "tool_result" and event.name == "read_handoff" and event.ok for event in events)
    if report.status == "completed" and word in report.text:
        cost = "an unknown price" if report.usage.cost is None else f"${report.usage.cost:.4f}"
        text = f"{report.model} called a tool and used its result, for {cost}."
        return warning(f"{text} A call failed on the way.", faults[-1]) if faults else ok(text)
    if report.status == "completed":
        lapse = "did not repeat the tool's result" if used_tool else "answered without calling the tool"
        return problem(f"{report.model} {lapse}.", _ANOTHER_MODEL)
    if report.finish_reason == "budget" and not faults:
        return problem(f"{report.model} gave no answer in {_BUDGET.requests} calls.", _ANOTHER_MODEL)
    cause = report.error if report.finish_reason != "budget" else None
    # A notice of a retry begins with how long it waits.
    cause = cause or (faults[-1].partition(" s. ")[2] if faults else f"It is {report.status} after {_SECONDS} s.")
    stage = "after the tool's result" if used_tool else "before any tool call"
    remedy = "Check the workers' key, credit and address for it, or name another model with --model."
    return problem(f"{report.model} failed {stage}. {cause}", remedy)
