"""What a script may answer."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from typing import Any, TypeAlias

from squad.testing.request import Request


@dataclass(frozen=True)
class Call:
    """A tool call. `arguments` is sent as it is, so it can be malformed. The id is made up unless given."""

    name: str
    arguments: str = "{}"
    id: str | None = None


def call(name: str, /, **arguments: Any) -> Call:
    """A well-formed tool call."""
    return Call(name, json.dumps(arguments))


@dataclass(frozen=True)
class Reply:
    """An answer in full. Token counts left out are estimated; `extra` adds fields to the assistant message."""

    text: str = ""
    calls: Sequence[Call] = ()
    _: KW_ONLY
    finish_reason: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    extra: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Fault:
    """An HTTP error. `retry_after` is seconds or an HTTP date."""

    status: int
    message: str = "The script answered with a fault."
    retry_after: float | str | None = None


@dataclass(frozen=True)
class Hang:
    """No answer, until the client hangs up or the server closes."""


@dataclass(frozen=True)
class Cut:
    """The start of an answer, and then a dropped connection."""

    text: str = "This answer is cut"


class Gate:
    """Holds answers back until the test opens it, from any thread. It then stays open."""

    def __init__(self) -> None:
        self._opened: Future[None] = Future()
        # A running future cannot be cancelled, so one client that hangs up does not spoil the gate for the others.
        self._opened.set_running_or_notify_cancel()

    def then(self, answer: "Answer") -> "Answer":
        return Held(self._opened, answer)

    def open(self) -> None:
        with suppress(InvalidStateError):
            self._opened.set_result(None)


@dataclass(frozen=True)
class Held:
    opened: Future[None]
    answer: "Answer"


Answer: TypeAlias = str | Call | Sequence[Call] | Reply | Fault | Hang | Cut | Held
Script: TypeAlias = Callable[[Request], Answer | Awaitable[Answer]] | Sequence[Answer]


async def play(script: Script, request: Request) -> Reply | Fault | Cut:
    """Ask the script, wait for whatever holds its answer back, and spell out the short forms."""
    answer = script(request) if callable(script) else _next_answer(script, request.step)
    if isinstance(answer, Awaitable):
        answer = await answer
    while isinstance(answer, Held):
        await asyncio.wrap_future(answer.opened)
        answer = answer.answer
    match answer:
        case Hang():
            never: asyncio.Future[Reply] = asyncio.Future()
            return await never
        case Reply() | Fault() | Cut():
            return answer
        case str():
            return Reply(answer)
        case Call():
            return Reply(calls=[answer])
        case [*calls] if all(isinstance(each, Call) for each in calls):
            return Reply(calls=calls)
    raise TypeError(f"{answer!r} is not an answer. Return text, calls, a Reply, a Fault, Hang() or Cut().")


def _next_answer(answers: Sequence[Answer], step: int) -> Answer:
    if isinstance(answers, str):
        raise TypeError("A script is a function or a list of answers. Put the text in a list.")
    if step >= len(answers):
        return Fault(400, f"The script has {len(answers)} answer(s), and this request needs answer {step + 1}.")
    return answers[step]
