from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

import click

from squad.cli import options, wording
from squad.cli.columns import align, clip
from squad.cli.connecting import connect, conversation_of, store_of
from squad.cli.output import say, show, show_json
from squad.cli.tree import Tree
from squad.errors import NotFoundError
from squad.limits import shorten
from squad.models import Report
from squad.store.sessions import Sessions

_HEADER = ("SESSION", "AGENT", "STATUS", "AGE", "COST", "TASK")


@click.command()
@click.argument("id", required=False)
@click.option("--limit", "-n", type=click.IntRange(1, 1000), default=20, metavar="N", help="How many. Default: 20.")
@options.as_json
@options.asynchronous
async def ls(id: str | None, limit: int, as_json: bool) -> None:
    """List recent sessions, the newest last.

    With the ID of a conversation or a session, list that whole conversation.
    """
    async with connect() as squad:
        sessions = (await store_of(squad)).sessions
        if id is None:
            reports = await _recent_with_ancestors(sessions, limit)
        else:
            reports = await sessions.of_conversation(await conversation_of(squad, id))
    if as_json:
        show_json(reports)
    elif reports:
        show("\n".join(_lines(reports)))
    else:
        say("No sessions yet. `squad run TASK` starts one.")


async def _recent_with_ancestors(sessions: Sessions, limit: int) -> list[Report]:
    found = {report.id: report for report in reversed(await sessions.recent(limit))}
    for report in list(found.values()):
        with suppress(NotFoundError):  # It is being deleted.
            while report.parent and report.parent not in found:
                report = await sessions.get(report.parent)
                found[report.id] = report
    return sorted(found.values(), key=lambda report: report.created_at)


def _lines(reports: list[Report]) -> Iterator[str]:
    by_id = {report.id: report for report in reports}
    latest = {report.conversation: report.created_at for report in reports}
    grouped = sorted(reports, key=lambda report: (latest[report.conversation], report.conversation))
    rows = [(branch, by_id[agent.id]) for branch, agent in Tree.of_reports(grouped).rows()]
    header, *lines = align([_HEADER, *(_cells(branch, report) for branch, report in rows)])
    yield header
    conversation = None
    for (_, report), line in zip(rows, lines, strict=True):
        if report.conversation != conversation:
            conversation = report.conversation
            yield f"\nconversation {conversation}"
        yield line
    if notes := dict.fromkeys(report.note for report in reports if report.note):
        yield ""
        for note in notes:
            ids = [report.id for report in reports if report.note == note]
            yield f"{ids[0]}{f' and {len(ids) - 1} more' if ids[1:] else ''}: {note}"


def _cells(branch: str, report: Report) -> tuple[str, ...]:
    age = wording.duration((datetime.now(UTC) - report.created_at).total_seconds())
    label = clip(branch + report.label, 20)
    return report.id, label, report.status, age, wording.cost(report.usage), shorten(report.task, 100)
