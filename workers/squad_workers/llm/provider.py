"""A `Model` that tries each call once: it picks the wire, sets the deadline and prices the reply."""

import asyncio
import logging
import os
import pkgutil
from collections.abc import Mapping
from dataclasses import replace

from squad.config.routes import available_routes
from squad.core.errors import SettingsError
from squad.core.reports import Usage
from squad_workers.agent.model import Model, ModelError, Reply, Request, Tokens
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.facts import Facts, model_facts, model_map
from squad_workers.llm.failures import model_error
from squad_workers.llm.wires import base
from squad_workers.llm.wires.responses.chat_first import ChatFirst
from squad_workers.llm.wires.signed_thinking import SignedThinking
from squad_workers.llm.wires.via_litellm.translators import MovedError

_log = logging.getLogger(__name__)

WIRES = {
    "anthropic": "squad_workers.llm.wires.anthropic.wire:AnthropicWire",
    "gemini": "squad_workers.llm.wires.gemini.wire:GeminiWire",
    "responses": "squad_workers.llm.wires.responses.wire:ResponsesWire",
    "openai_chat": "squad_workers.llm.wires.openai_chat:OpenAIChatWire",
    "via_litellm": "squad_workers.llm.wires.via_litellm.wire:LiteLLMWire",
}
"""By name, so that a worker imports only those that it uses."""


def open_model(
    name: str,
    environ: Mapping[str, str] = os.environ,
    *,
    timeout: float,
    facts: Facts | None = None,
    force_litellm: bool = False,
) -> Model:
    """`timeout` is the deadline of each call. Prices in `facts` beat all others. Blocks; may raise `NoRouteError`."""
    endpoint = Endpoint.of(name, environ)
    wire = "via_litellm" if force_litellm or not model_map() else wire_for(endpoint)
    return ProviderModel(_open_wire(wire, endpoint, timeout), facts)


def wire_for(endpoint: Endpoint) -> str:
    """The cheapest one that reaches it."""
    if endpoint.provider in ("anthropic", "gemini"):
        return endpoint.provider
    if endpoint.takes_responses:
        return "responses"
    return "openai_chat" if endpoint.plain_url else "via_litellm"


def is_likely_needed(environ: Mapping[str, str]) -> bool:
    """Whether to load LiteLLM at once. Without it a worker starts seconds sooner, and holds far less memory."""
    try:
        endpoints = [Endpoint.of(f"{route}/vendor/model", environ) for route in available_routes(environ)]
    except SettingsError:  # The first turn that it concerns reports it.
        return False
    return "via_litellm" in map(wire_for, endpoints)


def _open_wire(name: str, endpoint: Endpoint, timeout: float) -> base.Wire:
    wire: base.Wire = pkgutil.resolve_name(WIRES[name])(endpoint, timeout)
    if endpoint.provider == "openai" and endpoint.plain_url:
        other = replace(endpoint, model_id=f"responses/{endpoint.model_id}")
        return ChatFirst(wire, _open_wire(name if name == "via_litellm" else "responses", other, timeout))
    return SignedThinking(wire) if endpoint.needs_cache_marks or endpoint.provider == "anthropic" else wire


class ProviderModel:
    def __init__(self, wire: base.Wire, facts: Facts | None) -> None:
        self._wire = wire
        own_prices = facts if facts and facts.priced else None
        self._facts = own_prices or model_facts(wire.endpoint.name)
        self._trusts_cost = wire.endpoint.is_gateway and not own_prices

    async def complete(self, request: Request) -> Reply:
        wire = self._wire
        await wire.ready()
        try:
            async with asyncio.timeout(wire.timeout):
                reply = await wire.send(request)
        except MovedError as error:
            _log.warning("%s now goes through acompletion, which costs more CPU: %s", wire.endpoint.name, error)
            self._wire = _open_wire("via_litellm", wire.endpoint, wire.timeout)
            return await self.complete(request)
        except TimeoutError:
            raise model_error(wire.endpoint, f"no complete answer within {wire.timeout:g} s") from None
        except ModelError as error:
            if error.tokens.input:
                error.usage = self._usage(error.tokens)
            raise
        return Reply(reply.message, self._usage(reply.tokens, reply.reported_cost), reply.finish)

    def _usage(self, tokens: Tokens, reported_cost: float | None = None) -> Usage:
        return Usage(
            requests=1,
            input_tokens=tokens.input,
            output_tokens=tokens.output,
            cached_tokens=tokens.cache_reads,
            cost=self._cost(tokens, reported_cost),
        )

    def _cost(self, tokens: Tokens, reported: float | None) -> float | None:
        if self._trusts_cost and reported is not None:
            return reported
        is_free = self._facts.input_price == self._facts.output_price == 0
        return self._facts.cost(*tokens) if tokens.input or tokens.output or is_free else None
