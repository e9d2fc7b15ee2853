"""Which model name a new session asks for. config/routes.py turns that into a provider."""

from typing import NamedTuple

from squad.catalog import Preset, Problem
from squad.config import model_names, routes
from squad.core.errors import InvalidInputError
from squad.core.options import Options, RunOptions
from squad.core.spec import Lineage

_ALIASES = {
    "sonnet": "cline/anthropic/claude-sonnet-4.6",
    "opus": "cline/anthropic/claude-opus-4.6",
    "haiku": "cline/anthropic/claude-haiku-4.5",
}
# No gateway has a vendor by one of these names, so a model id that begins with one is already whole.
_PROVIDERS = {
    "azure",
    "bedrock",
    "cline",
    "hosted_vllm",
    "lm_studio",
    "ollama",
    "ollama_chat",
    "openrouter",
    "vertex_ai",
}


class Choice(NamedTuple):
    name: str
    replaceable: bool = False
    """True for squad's own choices, for which another bundled model may stand in."""
    others: tuple[str, ...] = ()
    """The rest of a preset's list of models."""


def named(name: str, lineage: Lineage) -> Choice:
    """A model that the user named, in full or by an alias."""
    return Choice(routes.qualify(lineage.model_aliases.get(name) or _ALIASES.get(name, name)))


def choose(
    preset: Preset, lineage: Lineage, *, provider_id: str | None, model_id: str | None, parents: str | None
) -> Choice:
    """The pin, then the calling agent's `provider_id` and `model_id`, then the preset, then the default."""
    if lineage.pinned_model:
        return named(lineage.pinned_model, lineage)
    if model_id or preset.model_id is None:
        provider = provider_id or (None if model_id else preset.provider_id)
        return _choice(model_id, provider, lineage, parents, is_bundled=False)
    listed = _listed(preset, provider_id, lineage, parents)
    choices = [each for each in listed if isinstance(each, Choice)]
    if not choices:
        raise InvalidInputError(str(listed[0]))
    return choices[0]._replace(others=tuple(choice.name for choice in choices[1:]))


def of_attempts(options: Options, preset: Preset, lineage: Lineage, parents: str | None) -> list[Choice]:
    """The models that `attempts` lists. An agent's list counts for less than the pin, as its `model_id` does."""
    names = options.attempts if isinstance(options.attempts, tuple) else ()
    if not options.by_model:
        return [named(name, lineage) for name in names]
    return [choose(preset, lineage, provider_id=options.provider_id, model_id=name, parents=parents) for name in names]


def fallbacks(options: Options, preset: Preset, lineage: Lineage, parent: RunOptions | None) -> tuple[str, ...]:
    """The caller's, or else the preset's, or else the parent's. A preset never replaces a model that the user named."""
    is_named = options.model or lineage.pinned_model or isinstance(options.attempts, tuple)
    presets = () if is_named else preset.fallbacks
    return tuple(
        named(name, lineage).name for name in options.fallbacks or presets or (parent.fallbacks if parent else ())
    )


def problems(preset: Preset, lineage: Lineage) -> list[Problem]:
    """The preset's models that cannot be told. They are only warnings if another in its list can."""
    listed = _listed(preset, None, lineage, None) if preset.model_id else []
    found = [each for each in listed if isinstance(each, Problem)]
    if len(found) < len(listed):
        found = [each.model_copy(update={"severity": "warning"}) for each in found]
    for name in preset.fallbacks:
        try:
            named(name, lineage)
        except InvalidInputError as error:
            path, message = preset.path or preset.name, f"In fallbacks, {error}"
            found.append(Problem(path=path, line=preset.model_line, message=message, severity="error"))
    return found


def _listed(preset: Preset, provider_id: str | None, lineage: Lineage, parents: str | None) -> list[Choice | Problem]:
    is_bundled = preset.source == "bundled" and not provider_id
    listed: list[Choice | Problem] = []
    for model in (preset.model_id, *preset.other_model_ids):
        try:
            listed.append(_choice(model, provider_id or preset.provider_id, lineage, parents, is_bundled=is_bundled))
        except InvalidInputError as error:
            path = preset.path or preset.name
            listed.append(Problem(path=path, line=preset.model_line, message=str(error), severity="error"))
    return listed


def _choice(
    model: str | None, provider: str | None, lineage: Lineage, parents: str | None, *, is_bundled: bool
) -> Choice:
    if model == "inherit" and parents:
        return Choice(parents)
    if model in (None, "inherit"):
        model, is_bundled = lineage.default_model, False
    if model is None:
        provider = provider or lineage.default_provider
        return Choice(_bundled_default_at(provider), replaceable=provider == "cline")
    if model in lineage.model_aliases or model in _ALIASES:
        return Choice(named(model, lineage).name, replaceable=model not in lineage.model_aliases)
    if not provider and model.partition("/")[0] not in _PROVIDERS:
        provider = lineage.default_provider
    return Choice(routes.qualify(_spelled_out(model, provider), provider), replaceable=is_bundled)


def _spelled_out(model: str, provider: str | None) -> str:
    """A gateway needs the vendor too. Any other provider has ids of its own, which stay as they are."""
    if "/" in model:
        return model
    known = model_names.identify(model)
    if known and provider in routes.GATEWAYS:
        return "/".join(known)
    if provider == "cline":
        raise InvalidInputError(
            f"squad cannot tell which model {model[:80]!r} is. Write vendor/model, such as anthropic/claude-sonnet-4.6."
        )
    return known[1] if known and " " in model else model


def _bundled_default_at(provider: str) -> str:
    if provider not in (*routes.GATEWAYS, "anthropic"):
        raise InvalidInputError(
            f"The provider {provider[:80]!r} has no default model. Name one with modelId or SQUAD_DEFAULT_MODEL."
        )
    return routes.qualify(routes.DEFAULT_MODEL.removeprefix("cline/"), provider)
