"""Streamed chunks in OpenAI's format, as plain dicts, joined into the completion that they spell."""

import json
from collections.abc import Iterable
from typing import Any

Json = dict[str, Any]

_TEXTS = ("content", "reasoning_content", "refusal")
_LISTS = ("tool_calls", "thinking_blocks", "reasoning_details", "reasoning_items", "thought_signatures")
_REASONS = ("finish_reason", "native_finish_reason")
_REASONING_TEXTS = ("thinking", "text", "summary")


def text_of(chunk: Json) -> str:
    return "".join(plain_text((choice.get("delta") or {}).get("content")) for choice in chunk.get("choices") or ())


def plain_text(content: str | list[Json] | None) -> str:
    """Some servers send text in parts."""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())


def join_chunks(chunks: list[Json]) -> Json:
    """`finish_reason` is None if no chunk gave one."""
    choices = [choice for chunk in chunks for choice in chunk.get("choices") or ()]
    deltas = [choice.get("delta") or {} for choice in choices]
    deltas = [{**(delta.get("provider_specific_fields") or {}), **delta} for delta in deltas]
    message: Json = {key: "".join(plain_text(delta.get(key)) for delta in deltas) for key in _TEXTS}
    message |= {key: [item for delta in deltas for item in delta.get(key) or ()] for key in _LISTS}
    message["tool_calls"] = _join_calls(message["tool_calls"])
    for key in ("thinking_blocks", "reasoning_details"):
        message[key] = _join_reasoning(message[key])
    return {
        "choices": [{"message": message, **{key: _last(choices, key) for key in _REASONS}}],
        "usage": _last(chunks, "usage"),
    }


def _last(items: list[Json], key: str) -> Any:
    return next((item[key] for item in reversed(items) if item.get(key)), None)


def _join_calls(pieces: Iterable[Json]) -> list[Json]:
    calls: list[Json] = []
    latest: dict[int | None, Json] = {}
    for piece in pieces:
        function = piece.get("function") or {}
        call = latest.get(piece.get("index"))
        # Some servers number every call 0, and tell them apart only by id.
        if call is None or (function.get("name") and piece.get("id") and piece["id"] != call.get("id", piece["id"])):
            call = latest[piece.get("index")] = {"function": {"name": "", "arguments": ""}}
            calls.append(call)
        call.update({key: value for key, value in piece.items() if value and key not in call})
        call["function"]["name"] = call["function"]["name"] or function.get("name")
        arguments = function.get("arguments") or ""
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
    return calls


def _join_reasoning(pieces: Iterable[Json]) -> list[Json]:
    blocks: list[Json] = []
    for piece in pieces:
        if not blocks or not _continues(blocks[-1], piece):
            blocks.append(dict(piece))
            continue
        for key, value in piece.items():
            if value:
                blocks[-1][key] = (blocks[-1].get(key) or "") + value if key in _REASONING_TEXTS else value
    return blocks


def _continues(block: Json, piece: Json) -> bool:
    """A signature closes a block, and encrypted blocks arrive whole."""
    is_closed = block.get("signature") or block.get("data")
    return not is_closed and all(block.get(key) == piece.get(key) for key in ("type", "index"))
