"""Holds a final answer to the JSON Schema that the caller asked for."""

import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from pydantic_core import SchemaError, SchemaValidator, core_schema

from squad.core.limits import NESTING_LEVELS, is_too_deep, shorten


class Verdict(NamedTuple):
    output: str | None = None
    """The answer as JSON."""
    problem: str | None = None


def instructions(schema: str) -> str:
    return (
        f"# Your answer\n\nYour final reply must be one JSON value, and nothing else, that fits this schema:\n{schema}"
    )


def judge(text: str, schema: str) -> Verdict:
    try:
        value = _parse(text)
        if is_too_deep(value):
            return Verdict(problem=f"it is nested more than {NESTING_LEVELS} levels deep")
        errors = list(islice(_validator(schema).iter_errors(value), 10))
        output = json.dumps(value, allow_nan=False)
    except RecursionError:
        return Verdict(problem="it is nested too deeply to check")
    except ValueError as error:
        return Verdict(problem=f"it is not valid JSON ({error})")
    problems = "; ".join(f"{error.json_path}: {shorten(error.message, 300)}" for error in errors)
    return Verdict(problem=problems) if errors else Verdict(output=output)


def _parse(text: str) -> Any:
    """Models often put it in a code fence, whatever they are told."""
    try:
        return json.loads(text)
    except ValueError:
        fenced = re.findall(r"^```\w*\r?\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        if len(fenced) != 1:
            raise
        return json.loads(fenced[0])


@lru_cache(256)
def _matcher(pattern: str) -> Callable[[str], object]:
    """Pydantic's engine knows \\p{L} and never backtracks. Only Python's knows look-arounds."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return re.compile(pattern).search


def _check_pattern(validator: Any, pattern: str, value: object, schema: Any) -> Iterator[Any]:
    from jsonschema import ValidationError

    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


@lru_cache(64)
def _validator(schema: str) -> Any:
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    # With a registry of its own, it never fetches a $ref.
    formats = Draft202012Validator.FORMAT_CHECKER
    validator = validators.extend(Draft202012Validator, {"pattern": _check_pattern})  # type: ignore[no-untyped-call]
    return validator(json.loads(schema), registry=Registry(), format_checker=formats)
