"""Holds each model call to the session's budgets and the fleet's rate limits."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from squad.config.worker_settings import RateLimit
from squad.store.admission import Admission, Admitted, Exhausted, Pace, Price, Wait
from squad.store.codec import NANODOLLARS
from squad.store.turns import Lease
from squad_workers.agent.journal import TurnFailedError
from squad_workers.agent.model import Failure, Model, ModelError, Reply, Request
from squad_workers.llm.facts import Facts
from squad_workers.llm.retry import LONGEST_RETRY_AFTER, LONGEST_WAIT_IN_A_SLOT, PostponedError

# Reserving a model's whole output limit would leave a small budget room for only one call at a time.
_MOST_OUTPUT, _MOST_OUTPUT_OF_AN_UNKNOWN_MODEL = 16_384, 4096
# Calls reach the provider a little unevenly.
_PART_OF_A_LIMIT_USED = 0.97
_PAUSE_WITHOUT_RETRY_AFTER = 1
# A proxy gave up waiting, so the model may have done the work.
_GATEWAY_TIMEOUTS = (408, 502, 504, 524)
_WAITS = {
    "pause": "It waits, because the provider asked the fleet to slow down.",
    "budget": "It waits for other calls to release their part of the budget.",
    "limit": "It waits for its turn under the fleet's rate limit.",
}


class Gate(Protocol):
    is_gated: bool
    """Whether the store has a budget or a pause that may concern this session."""


def paces_for(model: str, limits: Mapping[str, RateLimit]) -> list[Pace]:
    return [_pace(name, limits[name]) for name in (model.partition("/")[0], model) if name in limits]


def _pace(name: str, limit: RateLimit) -> Pace:
    pace = Pace(name=name)
    if limit.concurrent:
        pace["concurrent"] = limit.concurrent
    if limit.requests_per_minute:
        pace["ms_per_request"] = 60_000 / (limit.requests_per_minute * _PART_OF_A_LIMIT_USED)
    if limit.tokens_per_minute:
        pace["ms_per_token"] = 60_000 / (limit.tokens_per_minute * _PART_OF_A_LIMIT_USED)
    return pace


@dataclass
class Admitting:
    model: Model
    name: str
    facts: Facts
    paces: list[Pace]
    admission: Admission
    lease: Lease
    gate: Gate

    async def complete(self, request: Request) -> Reply:
        known_most = min(self.facts.max_output or _MOST_OUTPUT_OF_AN_UNKNOWN_MODEL, _MOST_OUTPUT)
        wanted = request.fit_output(request.max_tokens or known_most)
        allowed = await self._admit(request, wanted) if self.paces or self.gate.is_gated else None
        try:
            reply = await self.model.complete(replace(request, max_tokens=allowed) if allowed else request)
        except ModelError as error:
            await self._settle(error)
            raise
        is_cut_by_budget = reply.finish == "length" and allowed is not None and allowed < wanted
        return replace(reply, finish="budget") if is_cut_by_budget else reply

    async def _admit(self, request: Request, output: int) -> int | None:
        size, price = request.size, self._highest_price(request.size.bound)
        while True:
            match await self.admission.ask(
                self.lease, input=size.bound, output=output, expected=size.estimate, price=price, limits=self.paces
            ):
                case Admitted(allowed):
                    return allowed
                case Wait(seconds, cause) if seconds > LONGEST_WAIT_IN_A_SLOT:
                    raise PostponedError(min(seconds - 1, 60), _WAITS[cause])
                case Wait(seconds):
                    await asyncio.sleep(seconds)
                case Exhausted() as exhausted:
                    raise TurnFailedError("budget", _explain(exhausted))
                case _:
                    example = f'SQUAD_MODEL_FACTS=\'{{"{self.name}": {{"input_price": 3, "output_price": 15}}}}\''
                    raise TurnFailedError(
                        "error",
                        f"A dollar cap cannot be kept, because the price of {self.name} is unknown. Cap tokens "
                        f"instead, or give the workers its price in dollars per million tokens: {example}",
                    )

    def _highest_price(self, input_tokens: int) -> Price | None:
        if not self.facts.priced:
            return None
        reachable = [self.facts, *(tier for threshold, tier in self.facts.tiers if input_tokens > threshold)]
        input_price = max(max(facts.input_price or 0, facts.cache_write_price or 0) for facts in reachable)
        output_price = max(facts.output_price or 0 for facts in reachable)
        return Price(input=input_price * NANODOLLARS, output=output_price * NANODOLLARS)

    async def _settle(self, error: ModelError) -> None:
        pause = None
        if error.failure is Failure.RATE_LIMITED:
            pause = min(error.retry_after or _PAUSE_WITHOUT_RETRY_AFTER, LONGEST_RETRY_AFTER)
        was_refused = error.status is not None and error.status not in _GATEWAY_TIMEOUTS
        await self.admission.call_failed(self.lease, was_refused=was_refused, pause_seconds=pause, usage=error.usage)
        self.gate.is_gated = True


def _explain(exhausted: Exhausted) -> str:
    def spell(quantity: float) -> str:
        is_money = exhausted.amount == "nanodollars"
        return f"${quantity / NANODOLLARS:.4g}" if is_money else f"{quantity:,.0f} {exhausted.amount}"

    return (
        f"The budget of {spell(exhausted.limit)} cannot cover another model call: it has spent "
        f"{spell(exhausted.spent)}, and the call could take {spell(exhausted.needed)}."
    )
