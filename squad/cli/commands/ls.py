import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial

import click

from squad.cli import flags, session_list
from squad.cli.connect import connect
from squad.cli.output import can_redraw, say, show, show_json
from squad.client.async_client import AsyncSquad
from squad.core.errors import NotFoundError
from squad.core.reports import Report

_WATCH_SECONDS = 0.5

Read = Callable[[], Awaitable[list[Report]]]


@click.command()
@click.argument("id", required=False)
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=20, metavar="N", help="How many. Default: 20.")
@click.option("--watch", "-w", is_flag=True, help="Keep the list up to date, until Ctrl-C.")
@flags.as_json
@flags.asynchronous
async def ls(id: str | None, limit: int, watch: bool, as_json: bool) -> None:
    """List recent sessions, the newest last.

    With the ID of a conversation or a session, list that whole conversation.
    """
    async with connect() as squad, AsyncExitStack() as clients:
        read: Read = partial(_recent_with_ancestors, squad, limit, as_json)
        if id is not None:
            joined = await clients.enter_async_context(squad.join(await squad.conversation_of(id)))
            read = partial(joined.subagents, patches=as_json)
        if not watch:
            _print(await read(), as_json)
            return
        with suppress(asyncio.CancelledError):  # Ctrl-C is how a watch is meant to end.
            await (_redraw(read) if can_redraw(sys.stdout) and not as_json else _print_changes(read, as_json))


def _print(reports: list[Report], as_json: bool, indent: int | None = 2) -> None:
    if as_json:
        show_json(reports, indent=indent)
    elif reports:
        show("\n".join(session_list.lines(reports)))
    else:
        say(session_list.NOTHING)


async def _print_changes(read: Read, as_json: bool) -> None:
    printed = None
    while True:
        if (reports := await read()) != printed:
            if printed and not as_json:
                show("")
            _print(printed := reports, as_json, indent=None)
        await asyncio.sleep(_WATCH_SECONDS)


async def _redraw(read: Read) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(force_terminal=True)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            lines = session_list.lines_that_fit(await read(), max(console.height - 2, 1))
            # The cursor rests on an empty line, where the echo of Ctrl-C cannot wrap and spoil the last frame.
            live.update(Text("\n".join([*lines, ""]), no_wrap=True, overflow="ellipsis"), refresh=True)
            await asyncio.sleep(_WATCH_SECONDS)


async def _recent_with_ancestors(squad: AsyncSquad, limit: int, patches: bool) -> list[Report]:
    found = {report.id: report for report in reversed(await squad.recent(limit, patches=patches))}
    for report in list(found.values()):
        with suppress(NotFoundError):  # It is being deleted.
            while report.parent and report.parent not in found:
                report = await (await squad.subagent(report.parent)).get()
                found[report.id] = report
    return sorted(found.values(), key=lambda report: report.created_at)
