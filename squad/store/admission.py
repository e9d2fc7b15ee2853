"""Budgets and rate limits, which hold across workers because each model call asks the store first."""

import secrets
from collections.abc import Sequence
from typing import Any, NamedTuple, NotRequired, TypedDict

from squad.core.reports import Budget, Usage
from squad.store.codec import NANODOLLARS, from_usage
from squad.store.connection import Connection
from squad.store.turns import Lease


class Pace(TypedDict):
    name: str
    concurrent: NotRequired[int]
    ms_per_request: NotRequired[float]
    ms_per_token: NotRequired[float]


class Price(TypedDict):
    """The most that one token can cost, in nanodollars."""

    input: float
    output: float


class Admitted(NamedTuple):
    output: int | None
    """The most output tokens that were reserved, if any budget counts them."""


class Wait(NamedTuple):
    seconds: float
    cause: str


class Exhausted(NamedTuple):
    amount: str
    limit: float
    spent: float
    needed: float


class Unpriced:
    pass


def stored_limits(budget: Budget) -> dict[str, Any]:
    nanodollars = None if budget.usd is None else round(budget.usd * NANODOLLARS)
    limits = {"nanodollars": nanodollars, "tokens": budget.tokens, "requests": budget.requests}
    return {amount: limit for amount, limit in limits.items() if limit is not None}


class Admission:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run

    async def ask(
        self, lease: Lease, *, input: int, output: int, expected: int, price: Price | None, limits: Sequence[Pace]
    ) -> Admitted | Wait | Exhausted | Unpriced:
        """`input` and `output` are upper bounds, for budgets. `expected` is a best guess at both, for pacing."""
        result, _ = await self._run(
            "admit", lease=lease, input=input, output=output, expected=expected, price=price, limits=limits
        )
        if "wait_ms" in result:
            return Wait(result["wait_ms"] / 1000, result["waits_for"])
        if "exhausted" in result:
            return Exhausted(result["exhausted"], result["limit"], result["spent"], result["needed"])
        return Unpriced() if "unpriced" in result else Admitted(result.get("output"))

    async def call_failed(
        self, lease: Lease, *, was_refused: bool, pause_seconds: float | None, usage: Usage | None = None
    ) -> None:
        """`usage` is what the provider billed, if it said."""
        pause_ms = pause_seconds and round(pause_seconds * 1000)
        bill = usage and {"id": secrets.token_hex(8), "usage": from_usage(usage)}
        await self._run("call_failed", lease=lease, was_refused=was_refused, pause_ms=pause_ms, bill=bill)
