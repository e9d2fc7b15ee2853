"""A chat completion in OpenAI's format, as a plain dict, turned into a `Reply`."""

import json
import math
import uuid
from collections.abc import Collection
from typing import Any, Literal

from squad.core.messages import Message
from squad.core.reports import Usage
from squad_workers.agent.model import Failure, ModelError, Reply
from squad_workers.llm.facts import Facts

Json = dict[str, Any]

_FINISHES: dict[str, Literal["length", "filtered"]] = {"length": "length", "content_filter": "filtered"}


def read_reply(completion: Json, usage: Usage, taken_ids: Collection[str] = ()) -> Reply:
    if not completion.get("choices"):
        raise ModelError("The provider's reply holds no answer.", Failure.TRANSIENT)
    choice = completion["choices"][0]
    raw = choice.get("message") or {}
    # LiteLLM moves the fields that it does not know aside, and providers read them back only from the top level.
    raw = {**(raw.get("provider_specific_fields") or {}), **_filled(raw)}
    # Some servers send text in parts. A lone surrogate would spoil every later request.
    content = raw.get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)
    raw["content"] = text.encode(errors="replace").decode()
    reason = "content_filter" if raw.get("refusal") else choice.get("finish_reason")
    return Reply(_message(raw, set(taken_ids)), usage, _FINISHES.get(reason, "stop"))


def read_usage(usage: Json | None, facts: Facts, *, trust_cost: bool) -> Usage:
    """With `trust_cost`, a cost that the provider reports beats the one from `facts`."""
    usage = usage or {}
    details = usage.get("prompt_tokens_details") or {}
    read, written = usage.get("prompt_tokens") or 0, usage.get("completion_tokens") or 0
    cached = details.get("cached_tokens") or 0
    stored = usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens") or 0
    cost = _reported_cost(usage) if trust_cost else None
    is_free = facts.input_price == facts.output_price == 0
    if cost is None and (read or written or is_free):
        cost = facts.cost(read, written, cached, stored)
    return Usage(requests=1, input_tokens=read, output_tokens=written, cached_tokens=cached, cost=cost)


def _reported_cost(usage: Json) -> float | None:
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        # With the user's own vendor key, the gateway's cost is only its fee.
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return sum(amounts) if len(amounts) == len(parts) else None


def _message(raw: Json, taken_ids: set[str]) -> Message:
    # Claude refuses a thinking block that was cut off before its signature.
    thinking = [
        {key: value for key, value in block.items() if key != "index"}
        for block in raw.get("thinking_blocks") or ()
        if block.get("signature") or block.get("data")
    ]
    is_kept_elsewhere = thinking or raw.get("reasoning_details")
    message = _filled(
        {
            "role": "assistant",
            "content": raw.get("content") or raw.get("refusal"),
            "tool_calls": [_tool_call(call, taken_ids) for call in raw.get("tool_calls") or ()],
            "thinking_blocks": thinking,
            "reasoning_content": None if is_kept_elsewhere else raw.get("reasoning_content"),
            "reasoning_details": raw.get("reasoning_details"),
            "reasoning_items": raw.get("reasoning_items"),
            "extra_content": raw.get("extra_content"),
            "provider_specific_fields": _filled({"thought_signatures": raw.get("thought_signatures")}),
        }
    )
    return message if "tool_calls" in message else {"content": "", **message}


def _tool_call(raw: Json, taken_ids: set[str]) -> Json:
    id = raw.get("id")
    if not id or id in taken_ids:
        id = f"call_{uuid.uuid4().hex[:24]}"
    taken_ids.add(id)
    function = raw.get("function") or {}
    arguments = function.get("arguments") or "{}"
    return {
        "id": id,
        "type": "function",
        "function": {
            "name": function.get("name") or "",
            "arguments": arguments if isinstance(arguments, str) else json.dumps(arguments),
        },
        **_filled({key: raw.get(key) for key in ("provider_specific_fields", "extra_content")}),
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
