"""A chat completion in OpenAI's format, as a plain dict, turned into a `Reply`."""

import json
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from squad.core.json_bytes import encode
from squad.core.messages import CHAT, Message, keeping
from squad_workers.agent.model import Failure, ModelError
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import model_error
from squad_workers.llm.wires.base import Reply, Request, Tokens
from squad_workers.llm.wires.chat_format.chunks import plain_text
from squad_workers.llm.wires.chat_format.messages import call_ids

Json = dict[str, Any]

_FINISHES: dict[str, Literal["length", "filtered"]] = {"length": "length", "content_filter": "filtered"}
_NO_ANSWER = {"model_context_window_exceeded": Failure.OVERFLOW, "schema_enforcement_failed": Failure.TRANSIENT}


@contextmanager
def reading(endpoint: Endpoint) -> Iterator[None]:
    """Around code that takes a reply's shape on trust."""
    try:
        yield
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError):
        raise model_error(endpoint, "the reply is not a chat completion") from None


def read_reply(completion: Json, request: Request) -> Reply:
    if not completion.get("choices"):
        raise ModelError("The provider's reply holds no answer.", Failure.TRANSIENT)
    choice, usage = completion["choices"][0], completion.get("usage") or {}
    # LiteLLM and the gateways keep the vendor's reason beside one of OpenAI's, which may look like an answer.
    own_reason = (choice.get("provider_specific_fields") or choice).get("native_finish_reason")
    if own_reason in _NO_ANSWER:
        problem = f"The model gave no answer, and stopped with {own_reason}."
        raise ModelError(problem, _NO_ANSWER[own_reason]).costing(_tokens(usage))
    raw = choice.get("message") or {}
    # LiteLLM moves the fields that it does not know aside, and providers read them back only from the top level.
    raw = {**(raw.get("provider_specific_fields") or {}), **_filled(raw)}
    reason = "content_filter" if raw.get("refusal") else choice.get("finish_reason")
    message = _message(raw, call_ids(request.messages))
    return Reply(message, _tokens(usage), _FINISHES.get(reason, "stop"), _reported_cost(usage))


def _tokens(usage: Json) -> Tokens:
    details = usage.get("prompt_tokens_details") or {}
    return Tokens(
        input=int(usage.get("prompt_tokens") or 0),
        output=int(usage.get("completion_tokens") or 0),
        cache_reads=int(details.get("cached_tokens") or 0),
        cache_writes=int(usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens") or 0),
    )


def _reported_cost(usage: Json) -> float | None:
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        # With the user's own vendor key, the gateway's cost is only its fee.
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    amounts = [part for part in parts if isinstance(part, int | float) and 0 <= part < math.inf]
    return sum(amounts) if len(amounts) == len(parts) else None


def _message(raw: Json, taken_ids: set[str]) -> Message:
    # A lone surrogate would spoil every later request.
    text = (plain_text(raw.get("content")) or raw.get("refusal") or "").encode(errors="replace").decode()
    raw_calls = raw.get("tool_calls") or ()
    calls = [_tool_call(call, taken_ids) for call in raw_calls]
    message = {"role": "assistant", **(_filled({"content": text, "tool_calls": calls}) or {"content": ""})}
    signatures = {call["id"]: _signatures(raw_call) for call, raw_call in zip(calls, raw_calls, strict=True)}
    kept = _filled({"fields": _reasoning(raw), "calls": _filled(signatures)})
    return keeping(message, CHAT, kept and json.loads(encode(kept)))  # Likewise without lone surrogates.


def _signatures(raw_call: Json) -> Json:
    return _filled({key: raw_call.get(key) for key in ("provider_specific_fields", "extra_content")})


def _reasoning(raw: Json) -> Json:
    # Claude refuses a thinking block that was cut off before its signature.
    thinking = [
        {key: value for key, value in block.items() if key != "index"}
        for block in raw.get("thinking_blocks") or ()
        if block.get("signature") or block.get("data")
    ]
    is_kept_elsewhere = thinking or raw.get("reasoning_details")
    return _filled(
        {
            "thinking_blocks": thinking,
            "reasoning_content": None if is_kept_elsewhere else raw.get("reasoning_content"),
            "reasoning_details": raw.get("reasoning_details"),
            "reasoning_items": raw.get("reasoning_items"),
            "extra_content": raw.get("extra_content"),
            "provider_specific_fields": _filled({"thought_signatures": raw.get("thought_signatures")}),
        }
    )


def _tool_call(raw: Json, taken_ids: set[str]) -> Json:
    # LiteLLM appends Gemini's signature to the id, besides giving it a field.
    id = str(raw.get("id") or "").partition("__thought__")[0]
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
    }


def _filled(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
