"""Aligned columns for listings. rich's tables take too long to import for a command as frequent as `ls`."""

import shutil
import sys
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from squad.cli.output import one_line


def clip(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1) + "…"


def align(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row. On a terminal, the last column gets the room that is left."""
    cells = [[one_line(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]
    if not sys.stdout.isatty():
        return lines
    return [clip(line, shutil.get_terminal_size().columns) for line in lines]
