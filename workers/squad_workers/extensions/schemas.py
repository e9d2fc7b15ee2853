"""From a function's signature to a model that checks its arguments, and to the schema that an LLM reads."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from squad.core.errors import SettingsError

_DEFINITIONS = "#/$defs/"


def arguments_model(function: Callable[..., Any]) -> type[BaseModel]:
    """A field for each parameter, in order. The names are aliases, because `json` or `_id` cannot be fields."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {}
    for index, (name, parameter) in enumerate(inspect.signature(function).parameters.items()):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise SettingsError(f"it takes {parameter}. Name each parameter")
        if name not in hints:
            raise SettingsError(f"its parameter {name} has no type. Add one, as in `{name}: str`")
        default = ... if parameter.default is parameter.empty else parameter.default
        fields[f"parameter_{index}"] = (Annotated[hints[name], Field(alias=name)], default)
    return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)


class _Lean(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        """`x: int | None = None` is shown as an optional integer, which more providers accept."""
        inner = schema["schema"]
        if inner["type"] == "nullable" and schema.get("default", ...) is None:
            return self.generate_inner(inner["schema"])
        return super().default_schema(schema)

    def tagged_union_schema(self, schema: core_schema.TaggedUnionSchema) -> JsonSchemaValue:
        """Without OpenAPI's `discriminator`, which points at definitions that are gone once inlined."""
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}


def json_schema(model: type[BaseModel]) -> dict[str, Any]:
    """Self-contained: only a type that holds itself is left as a `$ref`."""
    schema = model.model_json_schema(schema_generator=_Lean)
    definitions, recursive = schema.pop("$defs", {}), set()
    for titled in (schema, *definitions.values()):
        titled.pop("title", None)

    def inline(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [inline(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        node = {key: inline(value, within) for key, value in node.items()}
        name = str(node.get("$ref")).removeprefix(_DEFINITIONS)
        if "$ref" not in node or name not in definitions:
            return node
        if name in within:
            recursive.add(name)
            return node
        del node["$ref"]
        return inline(definitions[name], (*within, name)) | node

    inlined: dict[str, Any] = inline(schema, ())
    while missing := recursive - inlined.get("$defs", {}).keys():
        inlined.setdefault("$defs", {}).update({name: inline(definitions[name], (name,)) for name in sorted(missing)})
    return inlined
