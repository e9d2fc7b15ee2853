"""Typed answers. Workers hold an answer to the type's JSON Schema; the caller's side turns it into the type."""

import json
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError

from squad.core.errors import InvalidInputError
from squad.core.limits import shorten
from squad.core.reports import Report
from squad.core.tool import describe


@dataclass(frozen=True)
class JsonSchema:
    """An output that has no Python type, so its answer stays plain JSON."""

    text: str


@lru_cache(64)
def _adapter(output: Any) -> TypeAdapter[Any]:
    return TypeAdapter(output)


@lru_cache(64)
def _schema(output: Any) -> str:
    return json.dumps(_adapter(output).json_schema())


def schema_of(output: Any) -> str:
    if isinstance(output, JsonSchema):
        return output.text
    try:
        return _schema(output)
    except RecursionError:
        raise InvalidInputError("The output type is nested too deeply to describe. Use a flatter one.") from None
    except (PydanticUserError, TypeError, NameError) as error:
        cause = shorten(str(error), 100)
        raise InvalidInputError(f"The output must be a pydantic model, or a type that JSON holds: {cause}") from None


def typed(report: Report, output: Any) -> Report:
    """A validator written in Python cannot run on the workers, so only here can it reject an answer."""
    if output is None or isinstance(output, JsonSchema) or report.output is None:
        return report
    try:
        return report.model_copy(update={"output": _adapter(output).validate_json(json.dumps(report.output))})
    except ValidationError as error:
        cause = describe(error)
    except Exception as error:  # Pydantic lets a validator's other errors through. They concern this answer only.
        cause = shorten(f"{type(error).__name__}: {error}", 300)
    problem = f"The output type rejects the answer: {cause}."
    return report.model_copy(update={"status": "failed", "finish_reason": "error", "error": problem, "output": None})
