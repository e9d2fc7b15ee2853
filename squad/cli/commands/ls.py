import asyncio
import sys
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, get_args

import click

from squad.cli import flags, session_list
from squad.cli.connect import connect
from squad.cli.moments import Moment
from squad.cli.option_flags import json_value, optional
from squad.cli.output import can_redraw, say, show, show_json
from squad.client.async_client import AsyncSquad
from squad.core.errors import NotFoundError
from squad.core.limits import DELEGATED_SESSIONS
from squad.core.queries import SessionPage
from squad.core.reports import Report, Status

_WATCH_SECONDS = 0.5

Read = Callable[[], Awaitable[SessionPage]]

_filters = flags.together(
    optional("--search", metavar="WORDS", help="With all these words in the task, label or id."),
    optional("--status", type=click.Choice(get_args(Status)), multiple=True, help="With this status. Repeatable."),
    optional("--settled/--unsettled", default=None, help="Only those whose turn has ended, or has not."),
    optional("--preset", metavar="NAME", help="Of this preset."),
    optional("--label", metavar="TEXT", help="With exactly this label."),
    optional("--metadata", type=json_value, metavar="JSON", help="Whose metadata has these values."),
    optional("--since", type=Moment(), help="Created since a date, a time, or an age such as 2h."),
    optional("--until", type=Moment(), help="Created before one."),
    optional("--tree", metavar="ID", help="This session and its descendants."),
    optional("--roots", is_flag=True, default=None, help="Leave out the sessions that agents started."),
)


@click.command()
@click.argument("id", required=False)
@_filters
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=20, metavar="N", help="How many. Default: 20.")
@click.option("--cursor", help="List the next page, as the one before said to.")
@click.option("--watch", "-w", is_flag=True, help="Keep the list up to date, until Ctrl-C.")
@flags.as_json
@flags.asynchronous
async def ls(id: str | None, limit: int, cursor: str | None, watch: bool, as_json: bool, **filters: Any) -> None:
    """List recent sessions, the newest last.

    With the ID of a conversation or a session, list that whole conversation. With filters, list only the sessions
    that pass them all.
    """
    async with connect() as squad, AsyncExitStack() as clients:
        if id is not None:
            filters["conversation"] = await squad.conversation_of(id)
        read: Read = partial(squad.sessions, limit=limit, cursor=cursor, patches=as_json, **filters)
        if filters.keys() == {"conversation"} and cursor is None:
            joined = await clients.enter_async_context(squad.join(filters["conversation"]))
            read = partial(_whole_conversation, joined, as_json)
        else:
            read = partial(_oldest_first, read) if filters else partial(_with_ancestors, squad, read, as_json)
        nothing = "No session passes these filters." if filters or cursor else session_list.NOTHING
        if not watch:
            _print((page := await read()).reports, as_json, nothing)
            if page.next_cursor and (filters or cursor or sys.stdout.isatty()):
                say(f"For older sessions, add --cursor {page.next_cursor}")
            return
        with suppress(asyncio.CancelledError):  # Ctrl-C is how a watch is meant to end.
            is_screen = can_redraw(sys.stdout) and not as_json
            await (_redraw(read, nothing) if is_screen else _print_changes(read, as_json, nothing))


def _print(reports: list[Report], as_json: bool, nothing: str, indent: int | None = 2) -> None:
    if as_json:
        show_json(reports, indent=indent)
    elif reports:
        show("\n".join(session_list.lines(reports)))
    else:
        say(nothing)


async def _print_changes(read: Read, as_json: bool, nothing: str) -> None:
    printed = None
    while True:
        if (reports := (await read()).reports) != printed:
            if printed and not as_json:
                show("")
            _print(printed := reports, as_json, nothing, indent=None)
        await asyncio.sleep(_WATCH_SECONDS)


async def _redraw(read: Read, nothing: str) -> None:
    from rich.console import Console
    from rich.live import Live
    from rich.text import Text

    console = Console(force_terminal=True)
    with Live(console=console, auto_refresh=False) as live:
        while True:
            reports = (await read()).reports
            lines = session_list.lines_that_fit(reports, max(console.height - 2, 1)) if reports else [nothing]
            # The cursor rests on an empty line, where the echo of Ctrl-C cannot wrap and spoil the last frame.
            live.update(Text("\n".join([*lines, ""]), no_wrap=True, overflow="ellipsis"), refresh=True)
            await asyncio.sleep(_WATCH_SECONDS)


async def _whole_conversation(squad: AsyncSquad, patches: bool) -> SessionPage:
    return SessionPage(reports=await squad.subagents(patches=patches))


async def _oldest_first(read: Read) -> SessionPage:
    page = await read()
    return page.model_copy(update={"reports": page.reports[::-1]})


async def _with_ancestors(squad: AsyncSquad, read: Read, is_whole: bool) -> SessionPage:
    page = await _oldest_first(read)
    found = {report.id: report for report in page.reports}
    for report in page.reports:
        with suppress(NotFoundError):  # It is being deleted.
            while report.parent and report.parent not in found:
                report = await _parent(squad, report.parent, is_whole)
                found[report.id] = report
    return page.model_copy(update={"reports": sorted(found.values(), key=lambda report: report.created_at)})


async def _parent(squad: AsyncSquad, id: str, is_whole: bool) -> Report:
    """A listing never needs the archive, as a whole report may."""
    tree = [] if is_whole else (await squad.sessions(tree=id, limit=DELEGATED_SESSIONS + 1)).reports
    return next((report for report in tree if report.id == id), None) or await (await squad.subagent(id)).get()
