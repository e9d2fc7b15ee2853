"""Many models fill in every argument of a tool, and write something like null, "" or 0 for those they do not want."""

import json
from typing import Any

_NOTHING = ("", "null", "none", "nil", "undefined", "n/a")


def without_placeholders(arguments: dict[str, Any], parameters: dict[str, Any], *, text_counts: bool) -> dict[str, Any]:
    """`parameters` is the tool's schema. With `text_counts`, any text is a real value where free text is allowed."""
    properties, required = parameters.get("properties") or {}, parameters.get("required") or ()
    optional = {name: each for name, each in properties.items() if name not in required and isinstance(each, dict)}
    return {
        name: value
        for name, value in arguments.items()
        if name not in optional or not _is_placeholder(value, optional[name], text_counts)
    }


def _is_placeholder(value: object, schema: dict[str, Any], text_counts: bool) -> bool:
    if value in schema.get("enum", ()):
        return False
    kind = schema.get("type")
    match value:
        case None:
            return '"null"' not in json.dumps(schema)
        case str() if value.strip().lower() in _NOTHING:
            return not text_counts or "enum" in schema or kind in ("integer", "number", "boolean", "array", "object")
        case [] | {} if not value:
            return kind in ("string", "integer", "number", "boolean")
        case 0 if value is not False:
            return bool(schema.get("minimum", 0) > 0 or schema.get("exclusiveMinimum") == 0)
    return False
