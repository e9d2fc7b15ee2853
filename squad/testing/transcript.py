"""The rules that real providers hold a transcript to."""

from typing import Any

_ROLES = ("system", "developer", "user", "assistant", "tool")


def find_flaw(messages: Any) -> str | None:
    """Why a provider would refuse these messages, or None."""
    if not isinstance(messages, list) or not messages:
        return "messages must be a list of at least one message."
    asked: list[Any] = []
    unanswered: list[Any] = []
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or message.get("role") not in _ROLES:
            return f"messages[{index}] has no known role."
        if message["role"] == "tool":
            id = message.get("tool_call_id")
            if id not in unanswered:
                problem = "a second result for" if id in asked else "a result for the unknown"
                return f"messages[{index}] is {problem} tool call {id!r}."
            unanswered.remove(id)
            continue
        if unanswered:
            break
        asked = [each.get("id") for each in message.get("tool_calls") or ()]
        unanswered = list(asked)
        if not all(asked) or len(set(asked)) < len(asked):
            return f"messages[{index}] has a tool call whose id is missing or repeated."
        if message["role"] == "assistant" and not (asked or message.get("content")):
            return f"messages[{index}] is an assistant message with neither content nor tool calls."
    return f"The tool call {unanswered[0]!r} has no result." if unanswered else None
