"""LiteLLM's translation of parameters, for wires that make the HTTP call themselves."""

from collections.abc import Mapping
from typing import Any

from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.via_litellm.preload import loaded


class MovedError(Exception):
    """The installed LiteLLM no longer offers what a wire calls, so `acompletion` must make the call."""


async def provider_parameters(endpoint: Endpoint, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` in the provider's own words, without those that the model does not take. It loads LiteLLM."""
    await loaded()
    import litellm

    try:
        translate = litellm.utils.get_optional_params
        return dict(translate(endpoint.model_id, custom_llm_provider=endpoint.provider, drop_params=True, **options))
    except Exception as error:  # It is no documented interface. If the options are at fault, `acompletion` says so.
        raise MovedError(repr(error)) from None
