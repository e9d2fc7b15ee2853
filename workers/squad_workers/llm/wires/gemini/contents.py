"""A stored transcript as Gemini's `contents`. Each message is encoded once."""

import base64
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from squad.core.json_bytes import encode
from squad.core.messages import GEMINI, Message, as_chat_message, kept_in, succeeded
from squad_workers.llm.wires.base import Request
from squad_workers.llm.wires.encoding import translated
from squad_workers.llm.wires.native import tool_input, tool_name
from squad_workers.llm.wires.refused_signatures import refused_replies
from squad_workers.llm.wires.transport import Json

_STAND_IN = base64.b64encode(b"skip_thought_signature_validator").decode()
"""Google's signature for a call that another model made."""
_NO_GIF = "[You cannot see the image: this model takes no GIF from a tool. Do not guess what it holds.]"


class _Piece(NamedTuple):
    role: str
    encoded: bytes
    """Its parts, after whatever closes the previous turn and opens its own. Neighbours of one role share a turn."""
    calls: Mapping[str, Json]
    """How a result names each of the latest reply's calls."""


def encoded_contents(
    request: Request, messages: Sequence[Message], model: str, *, needs_signatures: bool
) -> list[bytes]:
    refused = refused_replies(request)

    def piece(message: Message, earlier: Sequence[_Piece]) -> _Piece:
        role, calls = message["role"], earlier[-1].calls if earlier else {}
        if role == "assistant":
            parts = _reply_parts(message, None if message in refused else model, needs_signatures)
            calls = _names_of_calls(message, parts)
        else:
            parts = [_result(message, calls)] if role == "tool" else _parts(message["content"])
        opening = b'{"role":"%s","parts":[' % (b"model" if role == "assistant" else b"user")
        if earlier:
            opening = b"," if earlier[-1].role == role else b"]}," + opening
        return _Piece(role, opening + encode(parts or _parts("(empty)"))[1:-1], calls)

    pieces = translated(request, "gemini contents", messages, piece, (model, refused))
    return [*(each.encoded for each in pieces), b"]}"]


def _reply_parts(reply: Message, signer: str | None, needs_signatures: bool) -> list[Json]:
    """Only the signatures of the model `signer` go back."""
    kept, calls = kept_in(reply, GEMINI), as_chat_message(reply).get("tool_calls") or []
    if kept and kept["model"] == signer and sum("functionCall" in part for part in kept["parts"]) == len(calls):
        parts = list(kept["parts"])
    else:
        parts = [*_parts(reply.get("content")), *(_call(call, is_signed=bool(signer)) for call in calls)]
    first = next((index for index, part in enumerate(parts) if "functionCall" in part), None)
    if needs_signatures and first is not None:
        parts[first] = {"thoughtSignature": _STAND_IN} | parts[first]
    return parts


def _call(call: Json, *, is_signed: bool) -> Json:
    """A call in the chat format has its signature where LiteLLM, or Gemini's own chat completions, put it."""
    function = call["function"]
    part: Json = {"functionCall": {"name": tool_name(function["name"]), "args": tool_input(function.get("arguments"))}}
    holder = call.get("provider_specific_fields") or (call.get("extra_content") or {}).get("google") or {}
    signature = holder.get("thought_signature") or call["id"].partition("__thought__")[2]
    return part | {"thoughtSignature": signature} if signature and is_signed else part


def _names_of_calls(reply: Message, parts: list[Json]) -> dict[str, Json]:
    sent = [part["functionCall"] for part in parts if "functionCall" in part]
    pairs = zip(reply.get("tool_calls") or (), sent, strict=True)
    return {call["id"]: {key: own[key] for key in ("id", "name") if key in own} for call, own in pairs}


def _result(message: Message, calls: Mapping[str, Json]) -> Json:
    parts = [{"text": _NO_GIF} if _is_gif(part) else part for part in _parts(message["content"])]
    text = "\n".join(part["text"] for part in parts if "text" in part)
    outcome = "output" if succeeded(message | {"content": text}) else "error"
    result = {**calls[message["tool_call_id"]], "response": {outcome: text}}
    media = [part for part in parts if "text" not in part]
    return {"functionResponse": result | {"parts": media} if media else result}


def _is_gif(part: Json) -> bool:
    return bool(part.get("inlineData", {}).get("mimeType") == "image/gif")


def _parts(content: str | list[Json] | None) -> list[Json]:
    """Without empty text, which Gemini refuses."""
    parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
    return [_part(part) for part in parts if part["type"] != "text" or part["text"]]


def _part(part: Json) -> Json:
    if part["type"] == "text":
        return {"text": part["text"]}
    url = part["image_url"]["url"] if part["type"] == "image_url" else part["file"]["file_data"]
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"inlineData": {"mimeType": media_type, "data": data}}
