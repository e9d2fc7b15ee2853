"""write_file and edit_file."""

from functools import partial
from pathlib import Path

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.atomic import Changed, change_file
from squad_workers.tools.edit_excerpt import describe_edit
from squad_workers.tools.edit_match import find_all, find_once
from squad_workers.tools.encodings import HOW_TO_NAME, MARK, Decoded, Encoding, decode
from squad_workers.tools.line_endings import splice, unify
from squad_workers.tools.near_miss import check_exists, twin_note
from squad_workers.tools.paths import PathText, open_regular
from squad_workers.tools.versions import FILE_BYTES, has_missed_a_change, version_of, version_of_bytes


class WriteArguments(Arguments):
    path: PathText
    content: str = Field(max_length=FILE_BYTES)
    encoding: Encoding | None = None


class EditArguments(Arguments):
    path: PathText
    old_text: str = Field(max_length=limits.TEXT_BYTES, description="Exact text from the file, without line numbers.")
    new_text: str = Field(max_length=limits.TEXT_BYTES)
    replace_all: bool | None = Field(None, description="Replace every match, as when renaming.")
    encoding: Encoding | None = None


@tool(Effect.ONCE)
async def write_file(bench: Workbench, arguments: WriteArguments) -> str:
    """Create a file, with any missing folders, or replace one whole. To change part of a file, use edit_file."""
    return await change_file(bench, arguments.path, partial(written, bench, arguments))


@tool(Effect.ONCE)
async def edit_file(bench: Workbench, arguments: EditArguments) -> str:
    """Replace old_text with new_text in a file, and show the lines around the change. Without replace_all, old_text
    must occur exactly once, so include enough of the lines around it. Indentation must match; line endings need not,
    and the file keeps its own."""
    return await change_file(bench, arguments.path, partial(edited, bench, arguments))


def written(bench: Workbench, arguments: WriteArguments, real: Path) -> Changed:
    path, text = arguments.path, arguments.content
    if not real.exists():
        content = decode(b"", arguments.encoding, path).encode(text)
        return Changed(content, f"Created {path!r} ({len(content):,} bytes).{twin_note(bench, real)}")
    old = about_to_be_replaced(bench, arguments, real)
    # read_file shows neither a byte-order mark nor CRLF, so the model cannot know to write them.
    kept = ""
    if old.text.count("\r\n") * 2 > old.text.count("\n") and "\r" not in text:
        text, kept = text.replace("\n", "\r\n"), ", keeping its CRLF line endings"
    content = old.encode(text.removeprefix(MARK) if old.mark else text)
    return Changed(content, f"Replaced {path!r} ({len(content):,} bytes){kept}.")


def about_to_be_replaced(bench: Workbench, arguments: WriteArguments, real: Path) -> Decoded:
    """Refuses if replacing it would lose something that the model has not seen."""
    path = arguments.path
    with open_regular(real, path) as file:
        if has_missed_a_change(bench, real, version_of(file)):
            raise ToolError(
                f"{path!r} was changed since you read it, by somebody else or by a command, so nothing was written. "
                "Read it again and keep those changes, or use edit_file."
            )
        old = decode(file.read(FILE_BYTES) + file.readline(limits.MIB), arguments.encoding, path)
    if not old.is_exact:
        raise ToolError(
            f"{path!r} is not UTF-8, so nothing was written. {HOW_TO_NAME} Read it that way first. "
            "Otherwise use edit_file, which keeps the bytes that it does not replace."
        )
    return old


def edited(bench: Workbench, arguments: EditArguments, real: Path) -> Changed:
    path, old, new = arguments.path, unify(arguments.old_text), unify(arguments.new_text)
    if not old:
        raise ToolError("old_text is empty. Quote the text to replace, or use write_file for a whole file.")
    if old == new:
        raise ToolError("old_text and new_text are the same, so there is nothing to change.")
    check_exists(bench, real, path)
    content = read_whole(real, path)
    file = decode(content, arguments.encoding, path)
    text = unify(file.text)
    starts = find_all(text, old) if arguments.replace_all else [find_once(text, old)]
    if len(text) + len(starts) * (len(new) - len(old)) > FILE_BYTES:
        raise ToolError(f"The edit would take {path!r} over the limit of {FILE_BYTES // limits.MIB} MiB.")
    if not (file.is_exact or arguments.encoding or is_safe_in_any_encoding(text, starts, old, new)):
        raise ToolError(f"{path!r} is not UTF-8, and this edit could damage it, so nothing was changed. {HOW_TO_NAME}")
    result = splice(file.text, starts, len(old), new)
    moved = [start + index * (len(new) - len(old)) for index, start in enumerate(starts)]
    # An edit does not show the model what somebody else has changed in the rest of the file.
    is_known = not has_missed_a_change(bench, real, version_of_bytes(content))
    return Changed(file.encode(result), describe_edit(path, unify(result), moved, len(new)), is_known)


def is_safe_in_any_encoding(text: str, starts: list[int], old: str, new: str) -> bool:
    """In Shift JIS, GBK and Big5, a character's second byte can look like an ASCII letter or digit."""
    may_split = old[0] >= "0" and not all(text[start - 1 : start].isascii() for start in starts)
    return (old + new).isascii() and not may_split


def read_whole(real: Path, path: str) -> bytes:
    with open_regular(real, path) as file:
        content = file.read(FILE_BYTES + 1)
    if len(content) > FILE_BYTES:
        raise ToolError(f"{path!r} is over the limit of {FILE_BYTES // limits.MIB} MiB for edits. Use a command.")
    return content
