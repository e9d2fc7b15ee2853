"""The lines of `squad ls`: each conversation's sessions, as trees."""

from collections.abc import Iterator
from datetime import UTC, datetime

from squad.cli import phrases
from squad.cli.columns import align, clip
from squad.cli.output import one_line
from squad.cli.tree import Tree
from squad.core.limits import shorten
from squad.core.reports import Report
from squad.core.scheduling import gist_of

NOTHING = "No sessions yet. `squad run TASK` starts one."
_HEADER = ("SESSION", "AGENT", "STATUS", "AGE", "COST", "TASK")


def lines_that_fit(reports: list[Report], height: int) -> list[str]:
    """Unsettled and failed sessions are the last to be left out."""
    for limit in range(min(len(reports), height), 0, -1):
        if len(shown := list(lines(reports, limit))) <= height:
            return shown
    return list(lines(reports, 1))[:height] if reports else [NOTHING]


def lines(reports: list[Report], limit: int | None = None) -> Iterator[str]:
    by_id = {report.id: report for report in reports}
    latest = {report.conversation: report.created_at for report in reports}
    grouped = sorted(reports, key=lambda report: (latest[report.conversation], report.conversation))
    rows = [(branch, by_id[agent.id]) for branch, agent in Tree.of_reports(grouped).rows(limit)]
    header, *aligned = align([_HEADER, *(_cells(branch, report) for branch, report in rows)])
    yield header
    conversation = None
    for (_, report), line in zip(rows, aligned, strict=True):
        if report.conversation != conversation:
            conversation = report.conversation
            yield from ("", f"conversation {conversation}")
        yield line
    if hidden := len(reports) - len(rows):
        yield f"… and {hidden} more"
    alike: dict[str, list[Report]] = {}
    for report in reports:
        if report.note:
            alike.setdefault(gist_of(report.note), []).append(report)
    if alike:
        yield ""
    for first, *others in alike.values():
        yield one_line(f"{first.id}{f' and {len(others)} more' if others else ''}: {first.note}")


def _cells(branch: str, report: Report) -> tuple[str, ...]:
    age = phrases.duration((datetime.now(UTC) - report.created_at).total_seconds())
    label = clip(branch + report.label, 20)
    is_asking = any(ask.session_id == report.id for ask in report.asks)
    status = "waiting for a person" if is_asking else report.status
    return report.id, label, status, age, phrases.cost(report.total_usage), shorten(report.task, 100)
