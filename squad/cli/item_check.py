"""Gives the `--check` of `squad map` each record's values, as shell variables.

Pasted into the command, a value could end the quotes around it and run. A variable is never read as code.
"""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from squad.cli.task_template import WHOLE_ITEM, as_text
from squad.core.errors import InvalidInputError
from squad.core.limits import shorten

_PREFIX = "SQUAD_ITEM"


class ItemCheck:
    def __init__(self, command: str) -> None:
        self._command = command
        self.variables = list(dict.fromkeys(re.findall(rf"\b{_PREFIX}(?:_\w+)?\b", command, re.ASCII)))

    def for_record(self, columns: Mapping[str, Any]) -> str:
        values = (f"{variable}={shlex.quote(_value(variable, columns))}" for variable in self.variables)
        return f"export {' '.join(values)}; {self._command}"


def _variable(column: str) -> str:
    return _PREFIX if column == WHOLE_ITEM else f"{_PREFIX}_{re.sub(r'[^A-Z0-9]+', '_', column.upper())}"


def _value(variable: str, columns: Mapping[str, Any]) -> str:
    values = [as_text(value) for column, value in columns.items() if _variable(column) == variable]
    if len(values) != 1:
        known = shorten(", ".join(f"${_variable(column)}" for column in columns), 200)
        raise InvalidInputError(f"--check names ${variable}, which must be exactly one of these: {known}.")
    (value,) = values
    # Either would have most test runners check something else, or nothing.
    if not value.strip():
        raise InvalidInputError(f"There is no value for ${variable}. Fill it in, or remove the row.")
    if value.lstrip().startswith("-"):
        raise InvalidInputError(
            f"${variable} is {shorten(value, 40)!r}, which the check could take for an option. Write a path as ./NAME."
        )
    return value
