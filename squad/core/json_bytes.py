"""JSON as UTF-8, for Redis and for providers."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json


def encode(value: Any) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        # A lone surrogate. Replacing it keeps every stored text valid for Lua, providers and terminals.
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def decode(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        # The standard parser is several times slower, but takes half a surrogate pair, as a stream's piece may hold.
        return json.loads(data)
