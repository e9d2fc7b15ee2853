"""How an ask looks on a terminal."""

import os
import shutil
from typing import TextIO

import click

from squad.cli.output import can_redraw
from squad.client import ask_text
from squad.core.asks import Ask

# The title, and the prompt below.
_OTHER_LINES = 3
_FIRST_WIDE = "\u1100"


def draw(ask: Ask, agent: str, stream: TextIO) -> None:
    """The title is in reverse video, which no text that passes through squad can turn on."""
    columns, height = os.get_terminal_size(stream.fileno()) if stream.isatty() else shutil.get_terminal_size()
    encoding = stream.encoding or "utf-8"

    def encodable(text: str) -> str:
        """What the terminal's encoding lacks is spelled out too. A question mark would hide it."""
        return text.encode(encoding, "backslashreplace").decode(encoding)

    room = max((columns or 80) - len(encodable(ask_text.BAR)) - 1, 2)
    lines = list(ask_text.lines(ask, agent, lambda line: _chopped(encodable(line), room)))
    if stream.isatty() and height and len(lines) + _OTHER_LINES > height:
        lines.append(f"This is {len(lines)} lines long. Scroll up, and read it from its title.")
    title = f" squad: {ask.kind} {ask.id} "
    if can_redraw(stream):
        title, lines = click.style(title, reverse=True), [_styled(line) for line in lines]
    else:
        title = f"=={title}=="
    print(encodable("\n".join(["", title, *lines])), file=stream, flush=True)


def _chopped(line: str, room: int) -> list[str]:
    """Terminals disagree on widths, so each character gets the most that any would give it."""
    pieces, start, used = [], 0, 0
    for place, each in enumerate(line):
        width = 1 if each < _FIRST_WIDE else 2
        if used + width > room:
            pieces.append(line[start:place])
            start, used = place, 0
        used += width
    return [*pieces, line[start:]]


def _styled(line: str) -> str:
    return line if line.startswith(" ") else click.style(line, bold=True)


def how_to_answer(ask: Ask) -> str:
    if ask.kind == "question":
        return f"`squad answer {ask.id} TEXT` answers it."
    return f"`squad approve {ask.id}` or `squad deny {ask.id}` decides it."
