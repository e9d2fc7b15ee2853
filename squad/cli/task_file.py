"""Reads the file of `squad map`: text, JSON Lines, a JSON array or CSV."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, BinaryIO

from squad.cli.item_check import ItemCheck
from squad.cli.output import say
from squad.cli.task_table import BadRowError, find_header, folded, rows
from squad.cli.task_template import WHOLE_ITEM, Template
from squad.client.batch import Item
from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.options import Options

FORMATS = ("lines", "jsonl", "json", "csv")

_MOST_TASKS = 1_000_000
_LONGEST_LINE = 8 * limits.TEXT_BYTES
_LARGEST_ARRAY = 256 * limits.MIB
_HEAD_LINES = 20
_LONGEST_METADATA_VALUE = 1000
_JSON_COLUMNS = ("metadata", "budget")
# Never add to these: somebody's table has a column of the new name, such as `effort` or `check`, that is only data.
_OPTION_COLUMNS = {
    *("preset", "instructions", "label", "model", "cwd", "max_iterations", "notify_parent", "timeout", "queue"),
    *("budget", "isolation", "base", "repo", "ref", "metadata", "inbox", "stream"),
}
_COMMANDS = [name for name, option in Options.declared().items() if option.is_command]
_EXAMPLE = '{"task": "Review a.py", "metadata": {"id": 1}}'

Records = Iterator[tuple[int, Any]]
"""Each with the number of its line, or of its place in an array."""


def read_tasks(
    file: BinaryIO, name: str, form: str | None, task: str | None = None, check: str | None = None
) -> list[Item]:
    """All of it is checked before anything starts. `task` is a template over each record's columns.

    If the command `check` names some of them, each item gets a check of its own.
    """
    template = None if task is None else Template(task)
    try:
        items = list(islice(_items(_lines(file), name, form, template, ItemCheck(check or "")), _MOST_TASKS + 1))
    except BadRowError as error:
        raise InvalidInputError(f"{name}:{error}") from None
    except UnicodeDecodeError:
        raise InvalidInputError(
            f'{name} is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None
    if len(items) > _MOST_TASKS:
        raise InvalidInputError(f"{name} has more than the limit of {_MOST_TASKS:,} tasks. Split it.")
    if not items:
        raise InvalidInputError(f"{name} has no tasks. Write one on each line.")
    return items


def _items(
    lines: Iterator[str], name: str, stated: str | None, template: Template | None, check: ItemCheck
) -> Iterator[Item]:
    head = list(islice(lines, _HEAD_LINES))
    form, lines = stated or _guess_form(name.lower(), head, template), chain(head, lines)
    if form == "json":
        records = _array(lines, name)
    elif form == "csv":
        records = _table(_whole(lines), head, name, template.columns if template else ["task"])
        records = records if template else _noting_data_columns(records)
    else:
        records = ((number, line.strip()) for number, line in enumerate(_whole(lines), 1) if line.strip())
    for number, record in records:
        try:
            if form == "lines" and not stated and record.startswith('{"'):
                raise InvalidInputError("This line looks like JSON, but the first does not. Say which with --format.")
            parsed = _parsed(record) if form == "jsonl" else record
            item = _item(parsed, form, template)
            yield _with_check(item, parsed, check) if check.variables else item
        except InvalidInputError as error:
            raise InvalidInputError(f"{name}{', item ' if form == 'json' else ':'}{number}: {error}") from None


def _lines(file: BinaryIO) -> Iterator[str]:
    """A line that is too long comes in parts."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig")
    for number, line in enumerate(iter(partial(text.readline, _LONGEST_LINE), ""), 1):
        if "\0" in line:
            raise BadRowError(number, "This is not a line of text. Save it as UTF-8.")
        yield line


def _whole(lines: Iterable[str]) -> Iterator[str]:
    for number, line in enumerate(lines, 1):
        if len(line) == _LONGEST_LINE:
            raise BadRowError(number, "This is not a line of text of up to 1 MiB. Check the file.")
        yield line


def _guess_form(name: str, head: list[str], template: Template | None) -> str:
    start, is_named_json = "".join(head).lstrip(), name.endswith((".jsonl", ".ndjson", ".json"))
    first = start.partition("\n")[0]
    if name.endswith((".csv", ".tsv")):
        # A single column that begins with a phrase has no header: it is a task on each line.
        is_phrase = re.fullmatch(r'[^",;\t]+ [^",;\t]+', first.strip())
        return "lines" if is_phrase and not template and not find_header(head, ["task"]) else "csv"
    if re.match(r"\[" if is_named_json else r'\[\s*(\{|"|\]?\s*$)', start):
        return "json"
    if is_named_json or start.startswith("{"):
        return "jsonl"
    if template:
        return "lines" if {*map(folded, template.columns)} == {WHOLE_ITEM} else "csv"
    # Not "Task, once done, ...": a header of several columns has only short names.
    return "csv" if find_header([first], ["task"]) and re.fullmatch(r'[\w"-]+([,;\t][\w"-]*)+\s*', first) else "lines"


def _table(lines: Iterable[str], head: list[str], name: str, wanted: list[str]) -> Records:
    if not (first := "".join(head).strip().partition("\n")[0]):
        return iter(())
    if not (found := find_header(head, wanted)):
        raise InvalidInputError(
            f"{name} has no header with the column(s) {', '.join(map(repr, wanted))}. It begins "
            f"{limits.shorten(first, 200)!r}. Name columns in --task, as in 'Review {{path}}', or use --format lines."
        )
    index, separator = found
    return rows(islice(lines, index, None), separator, index + 1)


def _array(lines: Iterable[str], name: str) -> Records:
    text = io.StringIO()
    for line in lines:
        text.write(line)
        if text.tell() > _LARGEST_ARRAY:
            raise InvalidInputError(f"{name} is over the limit of {_LARGEST_ARRAY // limits.MIB} MiB. Use JSON Lines.")
    try:
        values = json.loads(text.getvalue())
    except (ValueError, RecursionError) as error:
        problem = f"Not JSON ({getattr(error, 'msg', 'too deep')}). Correct it, or name another --format."
        raise BadRowError(getattr(error, "lineno", 1), problem) from None
    if not isinstance(values, list):
        raise InvalidInputError(f"{name} is not a JSON array. Write it as [{_EXAMPLE}].")
    return enumerate(values, 1)


def _parsed(line: str) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError) as error:
        remedy = "Write one object on each line, or all in one array, or use --format lines."
        raise InvalidInputError(f"Not JSON ({getattr(error, 'msg', 'too deep')}). {remedy}") from None


def _item(record: Any, form: str, template: Template | None) -> Item:
    fields: Any
    if template:
        columns = record if isinstance(record, dict) else {WHOLE_ITEM: record}
        fields = {"task": template.fill(columns), "metadata": _metadata(columns)}
    elif form == "lines":
        limits.check_text("task", record)
        return str(record)
    else:
        fields = _row_fields(record) if form == "csv" else {"task": record} if isinstance(record, str) else record
    if not isinstance(fields, dict) or "task" not in fields:
        raise InvalidInputError(f"Write one object for each task, such as {_EXAMPLE}, or name its fields in --task.")
    limits.check_text("task", fields["task"])
    if command := next((name for name in _COMMANDS if name in fields), None):
        raise InvalidInputError(
            f"A task file cannot set {command!r}, which is a shell command. Give it as --{command}. "
            "If it is data, put it in 'metadata', or make the tasks with --task."
        )
    Options.from_keywords({name: value for name, value in fields.items() if name != "task"})  # type: ignore[arg-type]
    return fields


def _with_check(item: Item, record: Any, check: ItemCheck) -> Item:
    fields: Mapping[str, Any] = {"task": item} if isinstance(item, str) else item
    columns = {**(fields.get("metadata") or {}), **(record if isinstance(record, dict) else {WHOLE_ITEM: record})}
    command = check.for_record(columns)
    Options.checked(check=command)
    return {**fields, "check": command}


def _row_fields(row: Mapping[str, str]) -> dict[str, Any]:
    """An option's column sets it, unless its cell is empty. The others are metadata."""
    others = {}
    fields: dict[str, Any] = {}
    for column, cell in row.items():
        name = _option_name(column)
        if name != "task" and name not in _OPTION_COLUMNS:
            others[column] = cell
        elif cell or name == "task":
            fields[name] = _json_cell(column, cell) if name in _JSON_COLUMNS else cell
    if others:
        fields["metadata"] = _metadata(others) | fields.get("metadata", {})
    return fields


def _option_name(column: str) -> str:
    return folded(column).replace("-", "_")


def _noting_data_columns(records: Records) -> Records:
    """Whoever meant a column `check` or `approve` as the option must not believe that it holds."""
    options = Options.declared()
    for number, row in islice(records, 1):
        for column in row:
            if (name := _option_name(column)) in options and name not in _OPTION_COLUMNS:
                flag = re.split("[ /]", options[name].flag or "")[0]
                say(f"The column {column!r} is only metadata. To set that option, give {flag}.")
        yield number, row
    yield from records


def _json_cell(column: str, cell: str) -> dict[str, Any]:
    try:
        if isinstance(value := json.loads(cell), dict):
            return value
    except (ValueError, RecursionError):
        pass
    raise InvalidInputError(f"The column {column!r} sets that option, so it must hold a JSON object. Or rename it.")


def _metadata(columns: Mapping[str, Any]) -> dict[str, Any]:
    """It tells which row a report is for, and has no room for whole documents."""
    return {name: value for name, value in columns.items() if len(str(value)) <= _LONGEST_METADATA_VALUE}
