import asyncio
import secrets
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect, stop
from squad.cli.launch import interruptible
from squad.cli.output import Exit, say
from squad.cli.task_file import FORMATS, read_tasks
from squad.client.batch import DEFAULT_CONCURRENCY, Item
from squad.client.batch_reports import AsyncReports
from squad.core.errors import StoreUnavailableError
from squad.core.limits import shorten
from squad.core.options import Options
from squad.core.reports import Report, Usage

_ASK_POLL_SECONDS = 1


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--format", "form", type=click.Choice(FORMATS), help="Default: by the name and first line.")
@click.option("--task", metavar="TEMPLATE", help="Make each task from a row's columns: 'Review {path}'.")
@click.option("--concurrency", type=click.IntRange(1), default=DEFAULT_CONCURRENCY, show_default=True, metavar="N")
@click.option("--retry-model", metavar="PROVIDER/ID", help="Start a task that fails, or failed before, on this model.")
@click.option("--preset", metavar="NAME", help="The kind of agent. Default: phantom, or SQUAD_DEFAULT_PRESET.")
@flags.together(flags.client, flags.session)
def map(file: BinaryIO, form: str | None, task: str | None, **given: Any) -> Exit:
    """Run a task for each record of FILE, and print the reports as JSON Lines.

    FILE has a task on each line; or is CSV with a header, JSON Lines or a JSON array, whose records have "task" and
    options such as "label". With --task, they may have any columns. A FILE of - is standard input.
    Run again with the same --key, it runs only what has not completed. --max-cost caps the whole batch.
    --check can use a line as "$SQUAD_ITEM", and a column such as path as "$SQUAD_ITEM_PATH".
    """
    items = read_tasks(file, str(getattr(file, "name", "<stdin>")), form, task, given.get("check"))
    if shared := Options.checked(metadata=given.get("metadata")).metadata:
        items = [_with_metadata(item, shared) for item in items]
    return _map(items, given)


def _with_metadata(item: Item, shared: dict[str, Any]) -> Item:
    return item if isinstance(item, str) else {**item, "metadata": shared | (item.get("metadata") or {})}


@flags.asynchronous
async def _map(items: list[Item], given: dict[str, Any]) -> Exit:
    client = {name: given.pop(name) for name in ("model", "cwd", "no_project_files", "conversation")}
    key, concurrency = given.pop("key") or f"map-{secrets.token_hex(4)}", given.pop("concurrency")
    async with connect(**client) as squad, interruptible() as interrupted:
        batch = squad.map(items, key=key, concurrency=concurrency, **given)
        say(f"Batch {key}: {len(items)} task(s)")
        may_ask = given.get("asks") or any(not isinstance(item, str) and item.get("asks") for item in items)
        tally = await _run(batch, len(items), interrupted, may_ask=bool(may_ask))
    changes = f"--key {key}{' and a larger --max-cost' if tally.is_over_budget and given.get('budget') else ''}"
    rest = "" if tally.completed == len(items) else f" Run it again with {changes} to go on with the rest."
    say(f"{tally.completed} of {len(items)} {'passed' if given.get('check') else 'completed'}.{rest}")
    say(tally.spending("pass" if given.get("check") else "completed task"))
    return Exit.FAILED if rest else Exit.OK


@dataclass
class _Tally:
    completed: int = 0
    is_over_budget: bool = False
    usage: Usage = field(default_factory=Usage)

    def add(self, report: Report) -> None:
        self.completed += report.status == "completed"
        self.is_over_budget |= report.finish_reason == "budget"
        self.usage += report.total_usage

    def spending(self, success: str) -> str:
        """The failures' cost is shared out too, or a cheap model that seldom succeeds would look cheapest."""
        total, cost = f"In all: {phrases.spending(self.usage)}.", self.usage.cost
        if not self.completed:
            return total
        each = Usage(input_tokens=self.usage.tokens // self.completed, cost=cost and cost / self.completed)
        return f"{total} For each {success}: {phrases.spending(each)}."


async def _run(batch: AsyncReports[Any], total: int, interrupted: asyncio.Event, *, may_ask: bool) -> _Tally:
    async def cancel_when_interrupted() -> None:
        await interrupted.wait()
        await batch.cancel()

    tally, watchers = _Tally(), [asyncio.create_task(cancel_when_interrupted())]
    if may_ask:
        watchers.append(asyncio.create_task(_announce_asks(batch)))
    try:
        with _progress(total) as print_report:
            async for report in batch:
                tally.add(report)
                print_report(report)
    finally:
        await stop(*watchers)
    return tally


async def _announce_asks(batch: AsyncReports[Any]) -> None:
    announced: set[str] = set()
    while True:
        await asyncio.sleep(_ASK_POLL_SECONDS)
        with suppress(StoreUnavailableError):
            for ask in await batch._asks():
                if ask.id not in announced:
                    announced.add(ask.id)
                    what = f"{ask.kind} {ask.id}: {shorten(ask.text, 200).rstrip('.')}"
                    say(f"Session {ask.session_id} waits for a person ({what}). `squad asks` shows how to answer.")


@contextmanager
def _progress(total: int) -> Iterator[Callable[[Report], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    columns = (BarColumn(), MofNCompleteColumn(), "{task.fields[failed]} failed", TimeElapsedColumn())
    console = Console(stderr=True, soft_wrap=True)
    # On one terminal, reports must pass through the bar's console to appear above it.
    redirect = sys.stdout.isatty()
    with Progress(*columns, console=console, disable=not sys.stderr.isatty(), redirect_stdout=redirect) as bar:
        row, failed = bar.add_task("", total=total, failed=0), 0

        def print_report(report: Report) -> None:
            nonlocal failed
            failed += report.status != "completed"
            print(report.model_dump_json(ensure_ascii=True))
            if not redirect:
                sys.stdout.flush()
            bar.update(row, advance=1, failed=failed)

        yield print_report
