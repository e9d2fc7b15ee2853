"""What model calls have used, by day, model and preset. lua/shared/accounts.lua adds each call."""

import json
import logging
from collections import Counter, defaultdict
from datetime import date, timedelta

from squad.core.queries import Spending, SpendingQuery
from squad.store.codec import NANODOLLARS, to_usage
from squad.store.connection import Connection

_DAY_ZERO = date(1970, 1, 1)

log = logging.getLogger(__name__)


class Ledger:
    def __init__(self, connection: Connection) -> None:
        self._pages = connection.pages

    async def totals(self, query: SpendingQuery) -> list[Spending]:
        """Days in order; models and presets by their known cost, the highest first."""
        sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
        since = ((query.since or date.min) - _DAY_ZERO).days
        until = ((query.until or date.max) - _DAY_ZERO).days
        async for result, _ in self._pages("spending", since=since, before=until):
            for day, rows in result["days"].items():
                for row, amounts in rows.items():
                    model, preset = json.loads(row)
                    groups = {"day": str(_DAY_ZERO + timedelta(int(day))), "model": model, "preset": preset}
                    sums[groups[query.by]].update({name: int(amount) for name, amount in json.loads(amounts).items()})
        if not result["is_whole"]:
            log.warning("What an earlier release spent is left out until a worker of this release has run.")
        totals = [_to_spending(group, sums[group]) for group in sorted(sums)]
        return totals if query.by == "day" else sorted(totals, key=lambda total: -total.known_cost)


def _to_spending(group: str, amounts: Counter[str]) -> Spending:
    known_cost = amounts["nanodollars"] / NANODOLLARS
    return Spending(group=group, usage=to_usage(amounts), known_cost=known_cost, unpriced_calls=amounts["unpriced"])
