"""Reads the file of `squad map`: one task a line, as text or as JSON."""

import io
import json
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

from squad.client.batch import Item
from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.options import Options

_MOST_TASKS = 1_000_000
_LONGEST_LINE = 8 * limits.TEXT_BYTES


def read_tasks(file: BinaryIO, name: str, form: str | None) -> list[Item]:
    """All of it is checked before anything starts."""
    items: list[Item] = []
    is_guessed = form is None
    for number, line in _lines(file, name):
        form = form or _guess_form(name, line)
        try:
            items.append(_json_item(line) if form == "jsonl" else _checked(line, is_guessed))
        except InvalidInputError as error:
            raise InvalidInputError(f"{name}:{number}: {error}") from None
        if len(items) > _MOST_TASKS:
            raise InvalidInputError(f"{name} has more than the limit of {_MOST_TASKS:,} tasks. Split it.")
    if not items:
        raise InvalidInputError(f"{name} has no tasks. Write one on each line.")
    return items


def _lines(file: BinaryIO, name: str) -> Iterator[tuple[int, str]]:
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    try:
        for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
            if "\0" in line or len(line) == _LONGEST_LINE:
                raise InvalidInputError(f"{name}:{number}: This is not a line of text of up to 1 MiB. Check the file.")
            if line.strip():
                yield number, line.strip()
    except UnicodeDecodeError:
        raise InvalidInputError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


def _guess_form(name: str, first_line: str) -> str:
    looks_like_json = first_line.startswith(("{", "[{", '["')) or first_line == "["
    return "jsonl" if looks_like_json or name.lower().endswith((".jsonl", ".ndjson", ".json")) else "lines"


def _checked(task: str, is_guessed: bool) -> str:
    if is_guessed and task.startswith('{"'):
        raise InvalidInputError("This line looks like JSON, but the first does not. Say which with --format.")
    limits.check_text("task", task)
    return task


def _json_item(line: str) -> Item:
    try:
        item = json.loads(line)
    except (ValueError, RecursionError) as error:
        cause = getattr(error, "msg", "too deep")
        raise InvalidInputError(f"Not JSON ({cause}). Write one object on each line, or use --format lines.") from None
    fields = {"task": item} if isinstance(item, str) else item
    if not isinstance(fields, dict) or "task" not in fields:
        raise InvalidInputError(
            'Write one object on each line, such as {"task": "Review a.py", "metadata": {"id": 1}}.'
        )
    limits.check_text("task", fields["task"])
    Options.from_keywords({name: value for name, value in fields.items() if name != "task"})  # type: ignore[arg-type]
    return fields
