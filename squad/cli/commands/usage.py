from datetime import datetime
from typing import get_args

import click

from squad.cli import flags, phrases
from squad.cli.columns import align
from squad.cli.connect import connect
from squad.cli.moments import Moment
from squad.cli.output import say, show, show_json
from squad.core.queries import Grouping, Spending
from squad.core.reports import Usage


@click.command()
@click.option("--by", type=click.Choice(get_args(Grouping)), default="day", help="What each row is. Default: day.")
@click.option("--since", type=Moment(whole_days=True), help="The first day: a date, or an age such as 7d.")
@click.option("--until", type=Moment(whole_days=True), help="The first day to leave out.")
@flags.as_json
@flags.asynchronous
async def usage(by: Grouping, since: datetime | None, until: datetime | None, as_json: bool) -> None:
    """Total what model calls used, in all conversations.

    Days are in UTC. Deleted sessions still count.
    """
    async with connect() as squad:
        rows = await squad.usage(by, since=since.date() if since else None, until=until.date() if until else None)
    if as_json:
        show_json(rows)
    elif rows:
        header = (by.upper(), "REQUESTS", "INPUT", "CACHED", "OUTPUT", "COST")
        show("\n".join(align([header, *map(_cells, [*rows, _total(rows)])])))
    else:
        say(f"No model calls {'in those days' if since or until else 'yet'}.")


def _total(rows: list[Spending]) -> Spending:
    return Spending(
        group="total",
        usage=sum((row.usage for row in rows), Usage()),
        known_cost=sum(row.known_cost for row in rows),
        unpriced_calls=sum(row.unpriced_calls for row in rows),
    )


def _cells(row: Spending) -> tuple[str, ...]:
    counts = (row.usage.requests, row.usage.input_tokens, row.usage.cached_tokens, row.usage.output_tokens)
    cost = phrases.cost(row.usage)
    if row.unpriced_calls and row.known_cost:
        cost = f"{phrases.cost(Usage(cost=row.known_cost))} + {phrases.count(row.unpriced_calls, 'unpriced call')}"
    return row.group, *(f"{count:,}" for count in counts), cost
