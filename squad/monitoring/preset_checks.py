"""Checks on the presets, and on whether a key reaches their models."""

from collections.abc import Collection, Iterator, Mapping

from squad.catalog import Catalog, Preset
from squad.config import routes
from squad.core.errors import NoRouteError, SquadError
from squad.core.spec import Lineage
from squad.monitoring.findings import Finding, ok, problem, problem_from, warning
from squad.sessions import model_choice
from squad.store.broker import DEFAULT_QUEUE

Routes = Mapping[str, Collection[str]]
"""The providers that each served queue can reach."""


def files(catalog: Catalog) -> Iterator[Finding]:
    yield ok(f"Presets loaded: {len(catalog.presets)}. Skills loaded: {len(catalog.skills)}.")
    for fault in catalog.problems:
        if fault.severity == "error":
            yield problem(str(fault), "Correct or remove the file, which is not loaded.")
        else:
            yield warning(str(fault), "Correct that line. The file is loaded all the same.")


def bundled_models(reachable: Routes, lineage: Lineage) -> Iterator[Finding]:
    """One without a route is no problem in itself, since another may stand in."""
    if not reachable:
        yield warning("Routes are unknown, as only live workers tell them.", "Put Redis and the workers right first.")
        return
    providers = {provider for each in reachable.values() for provider in each}
    for model in routes.BUNDLED_MODELS:
        try:
            yield ok(f"{model} is reached as {routes.resolve(model, providers, replaceable=False).model}.")
        except NoRouteError as error:
            yield _no_route(error, lineage)._replace(status="warning")


def preset_models(catalog: Catalog, reachable: Routes, lineage: Lineage) -> Iterator[Finding]:
    for preset in catalog.presets.values() if reachable else ():
        finding = _preset_model(preset, reachable, lineage)
        yield finding._replace(text=f"{preset.name}: {finding.text}")


def _preset_model(preset: Preset, reachable: Routes, lineage: Lineage) -> Finding:
    queue = DEFAULT_QUEUE if lineage.local else preset.queue or DEFAULT_QUEUE
    if queue not in reachable:
        return warning(f"No worker serves its queue, {queue}.", f"Run `squad worker --queues {queue}`.")
    try:
        choice = model_choice.choose(preset, lineage, provider_id=None, model_id=None, parents=None)
        resolved = routes.resolve(choice.name, reachable[queue], replaceable=choice.replaceable, others=choice.others)
    except NoRouteError as error:
        return _no_route(error, lineage)
    except SquadError as error:
        return problem_from(error)
    return ok(f"{resolved.model}{f', in place of {choice.name}' if resolved.replaced else ''}.")


def _no_route(error: NoRouteError, lineage: Lineage) -> Finding:
    finding = problem_from(error)
    return finding if lineage.local else finding._replace(remedy=f"{finding.remedy} Keys are read by the workers.")
