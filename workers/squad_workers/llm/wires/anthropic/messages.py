"""A stored transcript in Anthropic's form. Each message is encoded once."""

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from squad.core.json_bytes import encode
from squad.core.messages import ANTHROPIC, Message, as_chat_message, kept_in, succeeded
from squad_workers.agent.prompt import SITUATION
from squad_workers.llm.wires.base import Request
from squad_workers.llm.wires.encoding import separated, translated
from squad_workers.llm.wires.native import tool_input, tool_name
from squad_workers.llm.wires.transport import Json

_CACHE = {"type": "ephemeral"}
_MARK = b',"cache_control":%s}' % encode(_CACHE)
_CALL_ID = re.compile(r"[\w-]+", re.ASCII)


class _Piece(NamedTuple):
    role: str
    encoded: bytes
    """Its blocks, after whatever closes the previous message and opens its own. Neighbours of one role share one."""


def system_blocks(messages: Sequence[Message]) -> list[Json]:
    """The part that sibling sessions share has the cache mark."""
    if messages[0]["role"] != "system":
        return []
    shared, heading, own = messages[0]["content"].rpartition(SITUATION)
    blocks = [*_parts(shared), *_parts(heading + own)]
    return [blocks[0] | {"cache_control": _CACHE}, *blocks[1:]] if blocks else []


def encoded_tools(request: Request) -> Sequence[bytes]:
    return separated(translated(request, "anthropic tools", request.tools, _tool))


def encoded_messages(request: Request) -> list[bytes]:
    """The inside of `messages`, in pieces."""
    messages = request.messages[1:] if request.messages[0]["role"] == "system" else request.messages
    pieces = translated(request, "anthropic messages", messages, _piece)
    fragments = [piece.encoded for piece in pieces]
    # The end, and the previous request's end, which Claude seeks only 20 blocks back.
    previous = next((index - 1 for index in reversed(range(len(pieces))) if pieces[index].role == "assistant"), -1)
    for index in {previous, len(pieces) - 1}:
        if index >= 0 and pieces[index].role == "user":
            fragments[index] = fragments[index][:-1] + _MARK
    return [*fragments, b"]}"]


def reply_blocks(reply: Message) -> list[Json]:
    """What the chat format says of a reply, which may have come over any wire."""
    thinking = as_chat_message(reply).get("thinking_blocks") or ()
    return [*thinking, *_parts(reply.get("content")), *map(_tool_use, reply.get("tool_calls") or ())]


def _tool(tool: Json, _: Sequence[bytes]) -> bytes:
    function = tool["function"]
    described = {"description": function["description"]} if function.get("description") else {}
    schema = {"type": "object", "properties": {}} | (function.get("parameters") or {})
    return encode({"name": function["name"], **described, "input_schema": schema})


def _piece(message: Message, earlier: Sequence[_Piece]) -> _Piece:
    role = "assistant" if message["role"] == "assistant" else "user"
    opening = b'{"role":"%s","content":[' % role.encode()
    if earlier:
        opening = b"," if earlier[-1].role == role else b"]}," + opening
    return _Piece(role, opening + encode(_blocks(message) or _parts("(empty)"))[1:-1])


def _blocks(message: Message) -> list[Json]:
    if message["role"] == "assistant":
        return _own_blocks(message) or reply_blocks(message)
    content = _parts(message["content"])
    if message["role"] != "tool":
        return content
    text = next((block["text"] for block in content if block["type"] == "text"), "")
    failed = {} if succeeded(message | {"content": text}) else {"is_error": True}
    result = {"type": "tool_result", "tool_use_id": _call_id(message["tool_call_id"]), **failed}
    return [result | {"content": content or _parts("(empty)")}]


def _own_blocks(reply: Message) -> list[Json]:
    """None of them if its calls were changed after it came, since each call must meet its result."""
    blocks = (kept_in(reply, ANTHROPIC) or {}).get("content") or []
    ids = [block["id"] for block in blocks if block["type"] == "tool_use"]
    return blocks if ids == [call["id"] for call in reply.get("tool_calls") or ()] else []


def _parts(content: str | list[Json] | None) -> list[Json]:
    """Without blank text, which Anthropic refuses."""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content or ""}]
    return [_part(part) for part in parts if part["type"] != "text" or part["text"].strip()]


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "image", "source": _source(part["image_url"]["url"])}
    if part["type"] == "file":
        return {"type": "document", "source": _source(part["file"]["file_data"])}
    return {"type": "text", "text": part["text"]}


def _source(data_url: str) -> Json:
    media_type, _, data = data_url.removeprefix("data:").partition(";base64,")
    return {"type": "base64", "media_type": media_type, "data": data}


def _tool_use(call: Json) -> Json:
    name, arguments = tool_name(call["function"].get("name")), call["function"].get("arguments")
    return {"type": "tool_use", "id": _call_id(call["id"]), "name": name, "input": tool_input(arguments)}


def _call_id(id: str) -> str:
    """Other providers' ids may hold characters that Anthropic refuses."""
    return id if _CALL_ID.fullmatch(id) else f"call_{hashlib.sha256(encode(id)).hexdigest()[:24]}"
