"""Reads where a turn stands out of its messages, so that it needs no other state to resume."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from squad.core.messages import Message


class Call(NamedTuple):
    id: str
    name: str
    arguments: str


def calls_of(message: Message) -> list[Call]:
    calls = message.get("tool_calls") or ()
    return [Call(call["id"], call["function"]["name"], call["function"].get("arguments") or "") for call in calls]


def text_of(message: Message) -> str:
    return str(message.get("content") or "")


def open_calls(messages: Sequence[Message]) -> list[Call]:
    """Results are recorded in the order of their calls, so the open ones are the last."""
    answered = sum(1 for _ in takewhile(lambda message: message["role"] == "tool", reversed(messages)))
    return calls_of(messages[-answered - 1])[answered:]
