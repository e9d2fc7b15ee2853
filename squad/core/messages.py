"""A stored message: OpenAI's chat format, and one more key for what that format has no place for.

Neither a provider nor a reader of `transcript()` sees the key: they get `as_chat_message` and `as_shown`.

    ok       On a tool's result: whether the call succeeded. The store's Lua writes it too.
    files    On a user's message or a tool's result: an `Attachment` for each file that goes with it.
    seen     On a tool's result: the version of each file that the agent has newly read or written, by its path.
    wires    On a model's reply: what its provider must get back, such as signed reasoning, under a key of the wire's.

Store format 1 had no extras. Its results have no `ok`, and its replies hold their reasoning among their own fields.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from squad.core.attachments import Attachment
from squad.core.tool import ERROR_PREFIX, ToolResult

Message = dict[str, Any]

CHAT = "chat"
"""The key of every wire in OpenAI's chat format, since workers that use different ones may take turns at a session."""

ANTHROPIC = "anthropic"
"""A reply of Claude's keeps its blocks, as they came, in `content` there, unless the chat format says the same."""
THINKING_BLOCKS = ("thinking", "redacted_thinking")

GEMINI = "gemini"
"""A reply keeps its `parts`, as they came, under this key, and the `model` that wrote them."""

RESPONSES = "responses"
"""A reply keeps its items, as they came, in `output` under this key, and the `model` that wrote them."""

_EXTRAS = "squad"


def without_extras(message: Message) -> Message:
    """It may be the same object, so do not change it."""
    return {key: value for key, value in message.items() if key != _EXTRAS} if _EXTRAS in message else message


def result_message(call_id: str, result: ToolResult, seen: Mapping[str, str] | None = None) -> Message:
    extras: dict[str, Any] = {"ok": result.ok}
    if result.files:
        extras["files"] = [file.attachment for file in result.files]
    if seen:
        extras["seen"] = dict(seen)
    return {"role": "tool", "tool_call_id": call_id, "content": result.text, _EXTRAS: extras}


def attachments_of(message: Message) -> Sequence[Attachment]:
    return message[_EXTRAS].get("files") or () if _EXTRAS in message else ()


def with_attachments(message: Message, files: Sequence[Attachment]) -> Message:
    """With these in place of those that it has. The message itself is not changed."""
    extras = {key: value for key, value in message.get(_EXTRAS, {}).items() if key != "files"}
    extras |= {"files": list(files)} if files else {}
    return message | {_EXTRAS: extras} if extras else without_extras(message)


def succeeded(result: Message) -> bool:
    """Only for a result of format 1 is it guessed from the text."""
    return bool(result.get(_EXTRAS, {}).get("ok", not result["content"].startswith(ERROR_PREFIX)))


def files_seen(messages: Iterable[Message]) -> dict[str, str]:
    """The latest version of each."""
    return {path: version for each in messages for path, version in each.get(_EXTRAS, {}).get("seen", {}).items()}


def keeping(reply: Message, key: str, kept: Any) -> Message:
    """The reply, with what a wire wants to find again under its `key`."""
    return reply | {_EXTRAS: {"wires": {key: kept}}} if kept else reply


def kept_in(reply: Message, key: str) -> Any:
    """None if the reply came over another wire, or had nothing to keep."""
    return reply.get(_EXTRAS, {}).get("wires", {}).get(key)


def as_chat_message(stored: Message) -> Message:
    """Without the extras, and with a reply's reasoning and signatures back in the fields that they came in."""
    message = without_extras(stored)
    blocks = (kept_in(stored, ANTHROPIC) or {}).get("content", ())
    if thinking := [block for block in blocks if block["type"] in THINKING_BLOCKS]:
        message = message | {"thinking_blocks": thinking}
    if kept := kept_in(stored, CHAT):
        message = message | kept.get("fields", {})
        if by_id := kept.get("calls"):
            message["tool_calls"] = [call | by_id.get(call["id"], {}) for call in message["tool_calls"]]
    return message


def as_shown(stored: Message) -> Message:
    """Also with the reasoning of Gemini and the Responses API, in LiteLLM's fields. No other wire may send that."""
    parts = (kept_in(stored, GEMINI) or {}).get("parts", ())
    items = [item for item in (kept_in(stored, RESPONSES) or {}).get("output", ()) if item["type"] == "reasoning"]
    thoughts = "".join(part.get("text") or "" for part in parts if part.get("thought"))
    pieces = [piece for item in items for piece in item.get("summary") or item.get("content") or ()]
    signatures = [part["thoughtSignature"] for part in parts if "thoughtSignature" in part]
    fields = {
        "reasoning_content": thoughts or "\n\n".join(piece.get("text") or "" for piece in pieces),
        "reasoning_items": items,
        "provider_specific_fields": signatures and {"thought_signatures": signatures},
    }
    return as_chat_message(stored) | {name: value for name, value in fields.items() if value}
