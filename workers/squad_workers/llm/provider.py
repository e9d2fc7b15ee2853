"""A `Model` that makes exactly one request for each call, by the cheapest route that can carry it."""

import asyncio
import os
from collections.abc import Mapping

from squad_workers.agent.model import Model, Reply, Request
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.facts import Facts, model_facts
from squad_workers.llm.failures import model_error
from squad_workers.llm.wires.chat_format.messages import call_ids
from squad_workers.llm.wires.chat_format.replies import read_reply, read_usage
from squad_workers.llm.wires.openai_chat import LeanRoute
from squad_workers.llm.wires.via_litellm.preload import loaded
from squad_workers.llm.wires.via_litellm.wire import LiteLLMRoute


def open_model(
    name: str,
    environ: Mapping[str, str] = os.environ,
    *,
    timeout: float,
    facts: Facts | None = None,
    force_litellm: bool = False,
) -> Model:
    """`timeout` is the deadline of each call. Prices in `facts` beat all others. Blocks; may raise `NoRouteError`."""
    return ProviderModel(Endpoint.of(name, environ), timeout, facts, force_litellm)


class ProviderModel:
    def __init__(self, endpoint: Endpoint, timeout: float, facts: Facts | None, force_litellm: bool) -> None:
        self._endpoint, self._timeout = endpoint, timeout
        own_prices = facts if facts and facts.priced else None
        self._facts = own_prices or model_facts(endpoint.name)
        self._trusts_cost = endpoint.is_gateway and not own_prices
        self._litellm = LiteLLMRoute(endpoint, timeout)
        self._lean = LeanRoute(endpoint, url) if (url := endpoint.plain_url) and not force_litellm else None

    async def complete(self, request: Request) -> Reply:
        route = self._litellm if request.on_text or not self._lean else self._lean
        if route is self._litellm:
            await loaded()
        try:
            async with asyncio.timeout(self._timeout):
                completion = await route.ask(request)
        except TimeoutError:
            raise model_error(self._endpoint, f"no complete answer within {self._timeout:g} s") from None
        try:
            usage = read_usage(completion.get("usage"), self._facts, trust_cost=self._trusts_cost)
            return read_reply(completion, usage, call_ids(request.messages))
        except (AttributeError, LookupError, TypeError, ValueError):
            raise model_error(self._endpoint, "the reply is not a chat completion") from None
