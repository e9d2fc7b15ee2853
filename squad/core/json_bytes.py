"""JSON as UTF-8, for Redis and for providers."""

import json
from typing import Any

from pydantic_core import PydanticSerializationError, to_json


def encode(value: Any) -> bytes:
    try:
        return to_json(value)
    except PydanticSerializationError:
        # A lone surrogate. Replacing it keeps every stored text valid for Lua, providers and terminals.
        return json.dumps(value, ensure_ascii=False).encode(errors="replace")
