"""How a chat looks on a terminal."""

import os
import shutil
import textwrap
from datetime import UTC, datetime
from typing import Any

import click

from squad.cli import phrases
from squad.cli.chat.feed import Entry, Feed
from squad.cli.columns import clip
from squad.cli.output import one_line, visible

_STYLES: dict[str, dict[str, Any]] = {
    "message": {"bold": True},
    "steer": {"fg": "cyan"},
    "progress": {"dim": True},
    "note": {"fg": "yellow"},
    "problem": {"fg": "red"},
}
_SET_APART = ("message", "reply")


class Screen:
    def __init__(self) -> None:
        self._after_blank_line = False

    def show(self, entry: Entry) -> None:
        text = _laid_out(entry)
        if entry.kind in _STYLES and not os.environ.get("NO_COLOR"):
            text = click.style(text, **_STYLES[entry.kind])
        if entry.kind in _SET_APART:
            text = f"{text}\n" if self._after_blank_line else f"\n{text}\n"
        self._after_blank_line = entry.kind in _SET_APART
        print(text, flush=True)


def _laid_out(entry: Entry) -> str:
    match entry.kind:
        case "message":
            return "> " + textwrap.indent(visible(entry.text), "  ").removeprefix("  ")
        case "reply":
            return visible(entry.text).strip("\n")
        case "progress":
            return _fitted(f"  {entry.text}")
    return f"  {one_line(entry.text)}"


def status_line(feed: Feed | None, *, is_sending: bool) -> str:
    lead = feed and feed.tree.agents.get(feed.lead.id)
    if not (feed and lead):
        return _fitted(
            "── starting…" if feed or is_sending else "── Enter sends · Ctrl-C cancels a turn · Ctrl-D leaves · /help"
        )
    parts = [f"{clip(lead.label, 20)} " + ("ready" if lead.settled else lead.status)]
    if not lead.settled:
        parts[0] += f" {phrases.duration(lead.seconds(datetime.now(UTC)))}"
    if asking := feed.tree.asking:
        parts.append(f"{phrases.count(len(asking), 'ask')} for you")
    busy = [agent.label for agent in feed.tree.agents.values() if not (agent.settled or agent is lead)]
    if busy:
        names = ", ".join(busy)
        parts.append(f"{names if len(names) <= 24 else phrases.count(len(busy), 'subagent')} at work")
    return _fitted("── " + " · ".join([*parts, phrases.spending(feed.tree.usage)]))


def _fitted(text: str) -> str:
    return clip(one_line(text), shutil.get_terminal_size().columns - 1)
