"""Draws a tree with rich, in the room that the terminal has."""

from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from squad.cli import phrases
from squad.cli.output import one_line
from squad.cli.tree import Agent, Tree
from squad.core.reports import Status

_STYLES: dict[Status, str] = {
    "queued": "dim",
    "running": "cyan",
    "waiting": "blue",
    "completed": "green",
    "failed": "red",
    "cancelled": "yellow",
}
# Fixed, so that nothing jumps as the numbers grow.
_WIDTHS = {"STATUS": 9, "TIME": 6, "TOKENS": 6, "COST": 7}
# The terminal's width from which a column is shown.
_SHOWN_FROM = {"AGENT": 0, "STATUS": 0, "TIME": 34, "TOKENS": 66, "COST": 74, "DOING": 46}
_OTHER_LINES = 4


@dataclass
class TreeView:
    tree: Tree
    is_live: bool = True
    """A live view must fit the screen, because what has scrolled away cannot be redrawn."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        if not self.tree.agents:
            return
        rows = self.tree.rows(max(console.height - _OTHER_LINES, 1) if self.is_live else None)
        yield _table(rows, options.max_width)
        if hidden := self.tree.agents.keys() - {agent.id for _, agent in rows}:
            statuses = Counter(self.tree.agents[id].status for id in hidden)
            yield _line("… and " + ", ".join(f"{number} {status}" for status, number in sorted(statuses.items())))
        yield _line(f"{phrases.count(len(self.tree.agents), 'agent')}, {phrases.spending(self.tree.usage)}")


def _line(text: str) -> Text:
    return Text(text, "dim", no_wrap=True, overflow="ellipsis")


def _table(rows: list[tuple[str, Agent]], width: int) -> Table:
    now = datetime.now(UTC)
    cells = [_cells(branch, agent, now) for branch, agent in rows]
    names = [name for name, needed in _SHOWN_FROM.items() if width >= needed]
    if not any(row["DOING"] for row in cells) and "DOING" in names:
        names.remove("DOING")
    room = width - sum(_WIDTHS.get(name, 0) + 2 for name in names) + 2
    longest = max([len("AGENT"), *(row["AGENT"].cell_len for row in cells)])
    label = max(min(longest, room // 2 if "DOING" in names else room), 1)
    widths = _WIDTHS | {"AGENT": label, "DOING": room - label}
    table = Table(box=None, pad_edge=False, header_style="dim")
    for name in names:
        is_number = name in ("TIME", "TOKENS", "COST")
        table.add_column(name, width=widths[name], no_wrap=True, justify="right" if is_number else "left")
    for row in cells:
        table.add_row(*(row[name] for name in names))
    return table


def _cells(branch: str, agent: Agent, now: datetime) -> dict[str, Text]:
    return {
        "AGENT": Text.assemble((branch, "dim"), one_line(agent.label)),
        "STATUS": Text(agent.status, _STYLES[agent.status]),
        "TIME": Text(phrases.duration(agent.seconds(now))),
        "TOKENS": Text(phrases.tokens(agent.total_usage)),
        "COST": Text(phrases.cost(agent.total_usage)),
        "DOING": Text(one_line(_doing(agent))),
    }


def _doing(agent: Agent) -> str:
    if agent.ask:
        return "waits for a person"
    if agent.status == "running":
        return agent.open_calls[0] if agent.open_calls else "thinking"
    return (agent.error or "") if agent.status == "failed" else ""
