"""A stored transcript as the items that the Responses API takes."""

import hashlib

from squad.core.json_bytes import encode
from squad.core.messages import RESPONSES, Message, as_chat_message, kept_in
from squad_workers.llm.wires.native import tool_input, tool_name
from squad_workers.llm.wires.transport import Json

_LONGEST_CALL_ID = 64


def items_of(message: Message, signer: str | None) -> list[Json]:
    """Only the reasoning of the model `signer` goes back."""
    if message["role"] == "assistant":
        return own_items(message, signer) or _from_chat(as_chat_message(message), signer)
    content = message["content"] or "(empty)"
    if not isinstance(content, str):
        content = [_part(part) for part in content]
    if message["role"] == "tool":
        return [{"type": "function_call_output", "call_id": _call_id(message["tool_call_id"]), "output": content}]
    return [{"type": "message", "role": message["role"], "content": content}]


def own_items(reply: Message, signer: str | None) -> list[Json]:
    """Empty if it came over another wire, or its calls were changed since, because each must meet its result."""
    kept = kept_in(reply, RESPONSES)
    items: list[Json] = kept["output"] if kept else []
    ids = [item["call_id"] for item in items if item["type"] == "function_call"]
    if not items or ids != [_call_id(call["id"]) for call in reply.get("tool_calls") or ()]:
        return []
    reasoning = [item for item in items if item["type"] == "reasoning"]
    if kept["model"] == signer and all(item.get("encrypted_content") for item in reasoning):
        return items
    # OpenAI knows by an item's id that reasoning came before it, and would ask for that.
    return [_without_id(item) for item in items if item["type"] in ("message", "function_call")]


def said(text: str, phase: str | None) -> Json:
    return {"type": "message", "role": "assistant", "content": text} | ({"phase": phase} if phase else {})


def text_in(message: Json) -> str:
    content = message["content"]
    return content if isinstance(content, str) else "".join(p.get("text") or p.get("refusal") or "" for p in content)


def call_item(call: Json) -> Json:
    function = call["function"]
    arguments = encode(tool_input(function.get("arguments"))).decode()
    name = tool_name(function.get("name"))
    return {"type": "function_call", "call_id": _call_id(call["id"]), "name": name, "arguments": arguments}


def _without_id(item: Json) -> Json:
    if item["type"] == "message":
        return said(text_in(item), item.get("phase"))
    return {key: item[key] for key in ("type", "call_id", "name", "arguments")}


def _from_chat(reply: Message, signer: str | None) -> list[Json]:
    """`reasoning_items` is where store format 1 holds the reasoning."""
    reasoning = [
        {"type": "reasoning", "id": item["id"], "summary": item.get("summary") or [], "encrypted_content": encrypted}
        for item in reply.get("reasoning_items") or ()
        if signer and (encrypted := item.get("encrypted_content"))
    ]
    calls = [call_item(call) for call in reply.get("tool_calls") or ()]
    text = reply.get("content") or ("" if calls else "(empty)")
    return [*reasoning, *([said(text, None)] if text else []), *calls]


def _part(part: Json) -> Json:
    if part["type"] == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"], "detail": "auto"}
    if part["type"] == "file":
        return {"type": "input_file", "filename": part["file"]["filename"], "file_data": part["file"]["file_data"]}
    return {"type": "input_text", "text": part["text"]}


def _call_id(id: str) -> str:
    return id if len(id) <= _LONGEST_CALL_ID else f"call_{hashlib.sha256(encode(id)).hexdigest()[:24]}"
