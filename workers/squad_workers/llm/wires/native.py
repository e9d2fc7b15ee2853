"""What the wires share, on the way to and from the chat format."""

import json
import re
import uuid
from typing import Any

from squad.core.messages import Message
from squad.core.tool import ToolError, parse_arguments

Json = dict[str, Any]

_NOT_IN_A_NAME = re.compile(r"[^\w-]", re.ASCII)
_LONGEST_NAME = 64
_STRICT = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def sendable_arguments(arguments: str | None) -> str:
    """Providers take only an object, without NaN or half a surrogate pair. The model still sees what it wrote."""
    try:
        _STRICT.encode(parse_arguments(arguments)).encode()
    except (ToolError, ValueError):
        return json.dumps({"malformed_arguments": (arguments or "").encode(errors="backslashreplace").decode()})
    return arguments or "{}"


def tool_input(arguments: str | None) -> Json:
    return dict(json.loads(sendable_arguments(arguments)))


def tool_name(name: str | None) -> str:
    """A model may make up a name that its provider then refuses in the history."""
    return _NOT_IN_A_NAME.sub("_", name or "unnamed")[:_LONGEST_NAME]


def well_formed(text: str) -> str:
    """Joins the halves of a surrogate pair that came in two events, and replaces a half that stays alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def chat_call(id: str | None, name: str | None, arguments: str | None, taken_ids: set[str]) -> Json:
    """With an id that is new, and is added to `taken_ids`."""
    if not id or id in taken_ids:
        id = f"call_{uuid.uuid4().hex[:24]}"
    taken_ids.add(id)
    return {"id": id, "type": "function", "function": {"name": name or "", "arguments": well_formed(arguments or "{}")}}


def chat_reply(text: str, calls: list[Json]) -> Message:
    filled = {key: value for key, value in (("content", well_formed(text)), ("tool_calls", calls)) if value}
    return {"role": "assistant", **(filled or {"content": ""})}
