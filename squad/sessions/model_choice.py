"""Which model name a new session asks for. config/routes.py turns that into a provider."""

from typing import NamedTuple

from squad.catalog import Preset
from squad.config import routes
from squad.core.errors import InvalidInputError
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


def named(name: str, lineage: Lineage) -> Choice:
    """A model that the user named, in full or by an alias."""
    return Choice(routes.qualify(lineage.model_aliases.get(name) or _ALIASES.get(name, name)))


def choose(
    preset: Preset, lineage: Lineage, *, provider_id: str | None, model_id: str | None, parents: str | None
) -> Choice:
    """The pin, then the calling agent's `provider_id` and `model_id`, then the preset, then the default."""
    if lineage.pinned_model:
        return named(lineage.pinned_model, lineage)
    is_bundled = preset.source == "bundled" and not (provider_id or model_id)
    provider = provider_id or (None if model_id else preset.provider_id)
    model = model_id or preset.model_id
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
    return Choice(routes.qualify(model, provider), replaceable=is_bundled)


def _bundled_default_at(provider: str) -> str:
    if provider not in (*routes.GATEWAYS, "anthropic"):
        raise InvalidInputError(
            f"The provider {provider[:80]!r} has no default model. Name one with modelId or SQUAD_DEFAULT_MODEL."
        )
    return routes.qualify(routes.DEFAULT_MODEL.removeprefix("cline/"), provider)
