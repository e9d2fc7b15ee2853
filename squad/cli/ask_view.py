"""How an ask looks on a terminal."""

import os
import shutil
from typing import TextIO

import click
from rich.cells import chop_cells

from squad.cli.output import can_redraw
from squad.client import ask_text
from squad.core.asks import Ask

# The title, and the prompt below.
_OTHER_LINES = 3


def draw(ask: Ask, agent: str, stream: TextIO) -> None:
    """The title is in reverse video, which no text that passes through squad can turn on."""
    columns, height = os.get_terminal_size(stream.fileno()) if stream.isatty() else shutil.get_terminal_size()
    room = max((columns or 80) - len(ask_text.BAR) - 1, 2)
    lines = list(ask_text.lines(ask, agent, lambda line: chop_cells(line, room)))
    if stream.isatty() and height and len(lines) + _OTHER_LINES > height:
        lines.append(f"This is {len(lines)} lines long. Scroll up, and read it from its title.")
    title = f" squad: {ask.kind} {ask.id} "
    if can_redraw(stream):
        title, lines = click.style(title, reverse=True), [_styled(line) for line in lines]
    else:
        title = f"=={title}=="
    # What the terminal's encoding lacks is spelled out too. A question mark would hide it.
    text, encoding = "\n".join(["", title, *lines]), stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def _styled(line: str) -> str:
    return line if line.startswith(" ") else click.style(line, bold=True)


def how_to_answer(ask: Ask) -> str:
    if ask.kind == "question":
        return f"`squad answer {ask.id} TEXT` answers it."
    return f"`squad approve {ask.id}` or `squad deny {ask.id}` decides it."
