"""A stored transcript, made fit to send. The stored messages are never changed."""

import copy
from collections.abc import Sequence
from typing import Any

from squad.core.messages import Message, as_chat_message
from squad_workers.agent.prompt import SITUATION
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.chat_format.tool_media import with_media_after_results
from squad_workers.llm.wires.native import sendable_arguments, tool_name

_CACHE = {"type": "ephemeral"}


def outgoing(messages: Sequence[Message], endpoint: Endpoint, *, marks: bool = True) -> list[Message]:
    """A transcript, or one step of it: a reply and what follows up to the next. Unchanged messages are shared."""
    sent = [_mended(as_chat_message(message)) for message in with_media_after_results(messages)]
    if marks and endpoint.needs_cache_marks:
        for index in _cache_points(sent):
            sent[index] = copy.deepcopy(sent[index])
            _mark(sent[index], in_content=endpoint.is_gateway)
    return sent


def call_ids(messages: Sequence[Message]) -> set[str]:
    return {call["id"] for message in messages for call in message.get("tool_calls") or ()}


def _mended(message: Message) -> Message:
    if calls := message.get("tool_calls"):
        message = message | {"tool_calls": [call | {"function": _mended_function(call["function"])} for call in calls]}
    content = message.get("content")
    if not content or (isinstance(content, str) and content.isspace()):
        # Providers refuse blank text.
        message = message | {"content": None if calls else "(empty)"}
    return message


def _mended_function(function: dict[str, Any]) -> dict[str, Any]:
    return {"name": tool_name(function.get("name")), "arguments": sendable_arguments(function.get("arguments"))}


def _cache_points(messages: list[Message]) -> set[int]:
    """The system prompt, the end, and the previous request's end, which Claude seeks only 20 blocks back."""
    roles = [message["role"] for message in messages]
    system = [0] if roles[:1] == ["system"] else []
    previous = [index - 1 for index, role in enumerate(roles) if role == "assistant"][-1:]
    return {index for index in (*system, *previous, len(roles) - 1) if index >= 0 and messages[index]["content"]}


def _mark(message: Message, *, in_content: bool) -> None:
    if message["role"] == "system" and isinstance(message["content"], str):
        shared, heading, own = message["content"].rpartition(SITUATION)
        if shared.strip():
            parts = [
                {"type": "text", "text": shared, "cache_control": dict(_CACHE)},
                {"type": "text", "text": heading + own},
            ]
            message["content"] = parts
            return
    target: dict[str, Any] = message
    if in_content and isinstance(message["content"], str):
        message["content"] = [{"type": "text", "text": message["content"]}]
    if isinstance(message["content"], list):
        target = message["content"][-1]
    target["cache_control"] = dict(_CACHE)
