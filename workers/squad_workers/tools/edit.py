"""write_file and edit_file."""

import codecs
from functools import partial
from pathlib import Path

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.atomic import change_file
from squad_workers.tools.edit_match import find_once, line_number
from squad_workers.tools.line_endings import splice, unify
from squad_workers.tools.paths import PathText, check_is_text, open_regular

FILE_BYTES = 16 * limits.MIB


class WriteArguments(Arguments):
    path: PathText
    content: str = Field(max_length=FILE_BYTES)


class EditArguments(Arguments):
    path: PathText
    old_text: str = Field(max_length=limits.TEXT_BYTES, description="Exact text from the file, without line numbers.")
    new_text: str = Field(max_length=limits.TEXT_BYTES)


@tool(Effect.ONCE)
async def write_file(bench: Workbench, arguments: WriteArguments) -> str:
    """Create a file, with any missing folders, or replace one whole. To change part of a file, use edit_file."""
    return await change_file(bench, arguments.path, partial(written, arguments))


@tool(Effect.ONCE)
async def edit_file(bench: Workbench, arguments: EditArguments) -> str:
    """Replace old_text with new_text in a file. old_text must occur exactly once, so include enough of the lines
    around it. Indentation must match; line endings need not, and the file keeps its own."""
    return await change_file(bench, arguments.path, partial(edited, arguments))


def written(arguments: WriteArguments, real: Path) -> tuple[bytes, str]:
    content = arguments.content.encode()
    if not real.exists():
        return content, f"Created {arguments.path!r} ({len(content):,} bytes)."
    with open_regular(real, arguments.path) as file:
        old = file.read(limits.MIB)
    # read_file shows neither a byte-order mark nor CRLF, so the model cannot know to write them.
    kept = ""
    if old.count(b"\r\n") * 2 > old.count(b"\n") and b"\r" not in content:
        content, kept = content.replace(b"\n", b"\r\n"), ", keeping its CRLF line endings"
    if old.startswith(codecs.BOM_UTF8):
        content = codecs.BOM_UTF8 + content.removeprefix(codecs.BOM_UTF8)
    return content, f"Replaced {arguments.path!r} ({len(content):,} bytes){kept}."


def edited(arguments: EditArguments, real: Path) -> tuple[bytes, str]:
    old, new = unify(arguments.old_text), unify(arguments.new_text)
    if not old:
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a whole file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so there is nothing to change.")
    content = read_whole(real, arguments.path)
    mark = codecs.BOM_UTF8 if content.startswith(codecs.BOM_UTF8) else b""
    raw = content.decode("utf-8-sig", "surrogateescape")
    text = unify(raw)
    start = find_once(text, old)
    result = mark + splice(raw, start, start + len(old), new).encode(errors="surrogateescape")
    return result, f"Edited {arguments.path!r} at line {line_number(text, start)}."


def read_whole(real: Path, path: str) -> bytes:
    with open_regular(real, path) as file:
        check_is_text(file, path)
        content = file.read(FILE_BYTES + 1)
    if len(content) > FILE_BYTES:
        raise ToolError(f"{path!r} is over the limit of {FILE_BYTES // limits.MIB} MiB for edits. Use a command.")
    return content
