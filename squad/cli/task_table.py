"""Reads CSV with a header, as spreadsheets save it."""

import csv
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile

from squad.core import limits
from squad.core.errors import InvalidInputError

# The last is in no text. It is for a single column, whose commas need no quotes.
_SEPARATORS = (",", ";", "\t", "|", "\x1f")


class BadRowError(InvalidInputError):
    def __init__(self, line: int, problem: object) -> None:
        super().__init__(f"{line}: {problem}")


def folded(column: str) -> str:
    """Case and spacing do not tell columns apart."""
    return "_".join(column.casefold().split())


def find_header(lines: Sequence[str], wanted: Collection[str]) -> tuple[int, str] | None:
    """The index and the separator of the widest line that names the `wanted` columns. A title may stand above it."""
    widths = {}
    for index, line in enumerate(lines):
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
                if {*map(folded, wanted)} <= {*map(folded, cells)}:
                    widths[index, separator if cells[1:] else _SEPARATORS[-1]] = len(cells)
    return max(widths, key=widths.__getitem__, default=None)


def rows(lines: Iterable[str], separator: str, first_line: int) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row under the header, which is the first of `lines`, with the number of the line where it begins."""
    records = _records(lines, separator, first_line)
    _, header = next(records)
    names = [folded(name) for name in header if name]
    if twice := [name for name in names if names.count(name) > 1]:
        raise BadRowError(first_line, f"Two columns are named {twice[0]!r}. Rename one.")
    for number, cells in records:
        if not any(cells) or cells == header or cells == ["```"]:
            continue
        if folded(first := next(filter(None, cells))).rstrip(":") in ("total", "totals", "subtotal", "grand_total"):
            raise BadRowError(number, f"{first!r} looks like a row of sums. Remove it, or use JSON if it is a task.")
        width = max(len(header), len(cells))
        # Columns without a name at the left are a margin, or a data frame's index.
        pairs = list(
            dropwhile(lambda pair: not pair[0], zip(*(_padded(row, width) for row in (header, cells)), strict=True))
        )
        if stray := [cell for name, cell in pairs if cell and not name]:
            remedy = f"Name its column, or put quotes around a value that holds {separator!r}."
            raise BadRowError(number, f"{limits.shorten(stray[0], 40)!r} is under no column's name. {remedy}")
        yield number, {name: cell for name, cell in pairs if name}


def _padded(cells: list[str], width: int) -> list[str]:
    return cells + [""] * (width - len(cells))


def _records(lines: Iterable[str], separator: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(limits.TEXT_BYTES)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    number = first_line
    try:
        for cells in reader:
            yield number, [cell.strip() for cell in cells]
            number = first_line + reader.line_num
    except csv.Error as error:
        remedy = 'A quoted value ends with ", doubles any " inside it, and holds up to 1 MiB.'
        raise BadRowError(number, f"This row is not CSV ({error}). {remedy}") from None
