"""The `--task` of `squad map`: a text with `{column}` in it."""

import json
import re
from collections.abc import Mapping
from typing import Any

from squad.cli.task_table import folded
from squad.core.errors import InvalidInputError
from squad.core.limits import shorten

WHOLE_ITEM = "item"
"""The name of a record that has no columns, such as a line of text."""

_PART = re.compile(r"\{\{|\}\}|\{([^{}]*)\}")


class Template:
    def __init__(self, text: str) -> None:
        self._text = text
        self.columns = [part[1] for part in _PART.finditer(text) if part[1] is not None]
        if not self.columns or not all(map(folded, self.columns)):
            raise InvalidInputError(
                f"--task must name a column in braces, as in 'Review {{path}}', or {{{WHOLE_ITEM}}} for a whole line. "
                "Write {{ and }} for braces of its own."
            )

    def fill(self, record: Mapping[str, Any]) -> str:
        """Braces in a value stay as they are."""
        values = {column: _text_of(column, record) for column in self.columns}
        if not any(value.strip() for value in values.values()):
            raise InvalidInputError(f"There is no value for {{{self.columns[0]}}}. Fill it in, or remove the row.")
        return _PART.sub(lambda part: part[0][0] if part[1] is None else values[part[1]], self._text)


def _text_of(column: str, record: Mapping[str, Any]) -> str:
    names = [column] if column in record else [name for name in record if folded(name) == folded(column)]
    if len(names) != 1:
        known = shorten(", ".join(f"{{{name}}}" for name in record), 200)
        raise InvalidInputError(f"--task names {{{column}}}, but here there is only: {known}.")
    return as_text(record[names[0]])


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value, ensure_ascii=False)
