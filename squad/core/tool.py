"""What a tool is: a schema for the model, and a function that checks its arguments before it acts."""

import enum
import inspect
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Generic, Self, TypeVar, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from squad.core.attachments import Attached
from squad.core.errors import InvalidInputError
from squad.core.limits import NESTING_LEVELS, is_too_deep
from squad.core.placeholders import without_placeholders

Context = TypeVar("Context")

_LONGEST_STATED_LENGTH = 1000
ERROR_PREFIX = "Error: "
"""Tells the model that a call failed. Code reads `ToolResult.ok`, since any file or log may begin so too."""


@dataclass(frozen=True)
class Text:
    text: str


@dataclass(frozen=True)
class ToolResult:
    parts: tuple[Text | Attached, ...]
    ok: bool

    @classmethod
    def success(cls, text: str) -> Self:
        return cls((Text(text),), ok=True)

    @classmethod
    def failure(cls, problem: str) -> Self:
        return cls((Text(ERROR_PREFIX + problem),), ok=False)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))

    @property
    def files(self) -> tuple[Attached, ...]:
        return tuple(part for part in self.parts if isinstance(part, Attached))

    def with_text(self, text: str) -> Self:
        return replace(self, parts=(Text(text), *self.files))


Result = str | dict[str, Any] | ToolResult
"""What a tool's function returns: a `ToolResult` only if it may have files to show. To fail, it raises `ToolError`."""


class ToolError(InvalidInputError):
    """A call failed in a way that the model can act on."""


class Effect(enum.Enum):
    """What may be done with a call that a crash interrupted."""

    READ = "changes nothing: runs beside other reads, and again after a crash"
    IDEMPOTENT = "runs alone, and again after a crash"
    ONCE = "runs alone, and is recorded as started first, so that it is never repeated"


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class PlainSchema(GenerateJsonSchema):
    """The subset of JSON Schema that every provider accepts: no titles, and optional instead of nullable."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])


@dataclass(frozen=True)
class Tool(Generic[Context]):
    name: str
    description: str
    effect: Effect
    arguments: type[BaseModel]
    function: Callable[[Context, Any], Awaitable[Result]]

    @cached_property
    def schema(self) -> dict[str, Any]:
        """In OpenAI's function format."""
        parameters = self.arguments.model_json_schema(schema_generator=PlainSchema)
        parameters.pop("title", None)
        for each in parameters["properties"].values():
            # llama.cpp cannot make its grammar for calls with so high a limit. It is checked all the same.
            if each.get("maxLength", 0) > _LONGEST_STATED_LENGTH:
                del each["maxLength"]
        function = {"name": self.name, "description": self.description, "parameters": parameters}
        return {"type": "function", "function": function}

    async def call(self, context: Context, arguments: str | Mapping[str, Any] | None) -> Result:
        parameters = self.schema["function"]["parameters"]
        # To a user's own tool, empty text may mean something, such as "clear this field".
        text_counts = not issubclass(self.arguments, Arguments)
        meant = without_placeholders(parse_arguments(arguments), parameters, text_counts=text_counts)
        try:
            checked = self.arguments.model_validate(meant)
        except ValidationError as error:
            accepted = ", ".join(parameters["properties"]) or "no arguments"
            raise ToolError(f"Bad arguments for {self.name}: {describe(error)}. It takes: {accepted}.") from None
        return await self.function(context, checked)


def tool(effect: Effect) -> Callable[[Callable[[Context, Any], Awaitable[Result]]], Tool[Context]]:
    """Make a tool of `async def name(context, arguments: SomeArguments)`. The model reads its docstring."""

    def define(function: Callable[[Context, Any], Awaitable[Result]]) -> Tool[Context]:
        description = " ".join((inspect.getdoc(function) or "").split())
        return Tool(function.__name__, description, effect, get_type_hints(function)["arguments"], function)

    return define


def parse_arguments(arguments: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        parsed = json.loads(arguments or "{}") if isinstance(arguments, str | None) else arguments
    except (ValueError, RecursionError) as error:
        raise ToolError(f"The arguments are not valid JSON ({error}). Send one JSON object.") from None
    if not isinstance(parsed, Mapping):
        raise ToolError("The arguments must be one JSON object.")
    if is_too_deep(dict(parsed)):
        raise ToolError(f"The arguments are nested more than {NESTING_LEVELS} levels deep. Send flatter ones.")
    return dict(parsed)


def describe(error: ValidationError) -> str:
    """A validation error on one line, without the values, which may be large or secret."""
    if deep := next((problem for problem in error.errors() if problem["type"].startswith("recursion")), None):
        return f"{deep['loc'][0] if deep['loc'] else 'it'} is nested too deeply, or contains itself"
    problems = [(".".join(map(str, problem["loc"])), problem["msg"]) for problem in error.errors()[:10]]
    return "; ".join(f"{place}: {message}" if place else message for place, message in problems)
