"""read_file: one numbered page of a text file of any size, or a whole image or PDF."""

import asyncio
import io
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass

from pydantic import Field

from squad.core import limits, media
from squad.core.tool import Arguments, Effect, Text, ToolError, ToolResult, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.encodings import HOW_TO_NAME, MARK, Encoding, codec_for
from squad_workers.tools.near_miss import check_exists
from squad_workers.tools.paths import PathText, explained, locate, open_regular
from squad_workers.tools.scan import SNIFF_BYTES
from squad_workers.tools.versions import note_seen, version_of

PAGE_LINES = 2000
PAGE_CHARACTERS = limits.TOOL_OUTPUT_CHARACTERS - 500  # The rest is room for notes.
LINE_CHARACTERS = 2000
SINGLE_LINE_CHARACTERS = PAGE_CHARACTERS - 500
CHUNK_CHARACTERS = 64 * 1024
READ_SECONDS = 20


class ReadArguments(Arguments):
    path: PathText
    offset: int | None = Field(None, ge=0, description="The first line to show, counted from 1.")
    limit: int | None = Field(None, ge=1, description=f"The most lines to show; {PAGE_LINES} by default.")
    column: int | None = Field(None, ge=1, description="The first character to show of each line, for very long ones.")
    encoding: Encoding | None = None


@tool(Effect.READ)
async def read_file(bench: Workbench, arguments: ReadArguments) -> str | ToolResult:
    """Read a text file, a page at a time. Each line is shown after its number and a tab, which are not part of it.

    It also shows you an image or a PDF, whole.
    """
    return await asyncio.to_thread(read_page, bench, arguments)


@dataclass
class Line:
    """The characters from `start` to `stop` of a line that arrives in pieces."""

    number: int
    start: int
    stop: int
    text: str = ""
    length: int = 0

    def add(self, piece: str) -> None:
        self.text += piece[max(0, self.start - self.length) : max(0, self.stop - self.length)]
        self.length += len(piece)

    def __str__(self) -> str:
        rest = f"offset={self.number}, limit=1, column={self.stop + 1}"
        note = f" [Line cut: it has {self.length:,} characters. Continue with {rest}.]"
        return f"{self.number}\t{self.text}{note if self.length > self.stop else ''}"


def read_page(bench: Workbench, arguments: ReadArguments) -> str | ToolResult:
    path, limit, start = arguments.path, arguments.limit or PAGE_LINES, (arguments.column or 1) - 1
    stop = start + (SINGLE_LINE_CHARACTERS if limit == 1 else LINE_CHARACTERS)
    with explained(path):
        real = bench.in_temp(path) or locate(bench, path)
        check_exists(bench, real, path)
        with open_regular(real, path) as file:
            version = version_of(file)
            if media.is_media(os.pread(file.fileno(), media.SIGNATURE_BYTES, 0)):
                note_seen(bench, real, version)
                shown = media.attached(path, file.read(limits.IMAGE_BYTES + 1))
                return ToolResult((Text(shown.caption), shown), ok=True)
            codec = codec_for(os.pread(file.fileno(), SNIFF_BYTES, 0), arguments.encoding, path)
            if codec.startswith("utf-") and file.peek().startswith(mark := MARK.encode(codec)):
                file.seek(len(mark))
            with io.TextIOWrapper(file, codec, "replace") as text:
                first = arguments.offset or 1
                page = fill_page(rows_from(text, first, start, stop), first, limit)
    note_seen(bench, real, version)
    if "\ufffd" in page:
        page += f"\n[\ufffd may stand for bytes that are not {codec.upper()}. {HOW_TO_NAME}]"
    return page or "[The file is empty.]"


def fill_page(offered: Iterator[str], first: int, limit: int) -> str:
    rows: list[str] = []
    size = 0
    for row in offered:
        size += len(row) + 1
        if len(rows) == limit or size > PAGE_CHARACTERS:
            rows.append(f"[More lines follow. Continue with offset={first + len(rows)}.]")
            break
        rows.append(row)
    return "\n".join(rows)


def rows_from(text: io.TextIOBase, first: int, start: int, stop: int) -> Iterator[str]:
    line, deadline = Line(1, start, stop), time.monotonic() + READ_SECONDS
    while chunk := text.read(CHUNK_CHARACTERS):
        if time.monotonic() > deadline:
            raise ToolError(f"Reading that far takes over {READ_SECONDS} s. Use a smaller offset, or tail or sed.")
        if line.number + (breaks := chunk.count("\n")) < first:
            line = Line(line.number + breaks, start, stop, length=int(not chunk.endswith("\n")))
            continue
        *endings, rest = chunk.split("\n")
        for number, piece in enumerate(endings, line.number):
            if number < first:
                continue
            if number > line.number and not start and len(piece) <= stop:
                yield f"{number}\t{piece}"  # Nearly every line. A `Line` for each would take several times as long.
            else:
                ending = line if number == line.number else Line(number, start, stop)
                ending.add(piece)
                yield str(ending)
        if endings:
            line = Line(line.number + len(endings), start, stop)
        line.add(rest)
    total = line.number if line.length else line.number - 1
    if first > max(total, 1):
        raise ToolError(f"The offset is past the end of the file, which has {total} lines.")
    if line.length:
        yield str(line)
