"""Reads where a turn stands out of its messages, so that it needs no other state to resume."""

from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from typing import NamedTuple

from squad.core.messages import Message, succeeded
from squad.core.tool import ERROR_PREFIX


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


def repeated_failure(messages: Sequence[Message], times: int) -> str | None:
    """The error, if the last `times` steps all made the same calls and all of those failed."""
    steps = list(islice(takewhile(lambda step: step.failed, _latest_steps(messages)), times))
    is_stuck = len(steps) == times and all(step.calls == steps[0].calls for step in steps)
    return text_of(messages[-1]).removeprefix(ERROR_PREFIX) if is_stuck else None


class _Step(NamedTuple):
    calls: list[tuple[str, str]]
    failed: bool


def _latest_steps(messages: Sequence[Message]) -> Iterator[_Step]:
    """Newest first, back to the last message from outside."""
    failed = True
    for message in reversed(messages):
        if message["role"] == "tool":
            failed = failed and not succeeded(message)
        elif calls := calls_of(message):
            yield _Step([(call.name, call.arguments) for call in calls], failed)
            failed = True
        else:
            return
