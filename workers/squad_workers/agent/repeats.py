"""Notices a model that goes in circles. It reads only the transcript, so a crash does not reset the count."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, takewhile
from typing import NamedTuple

from squad.core.limits import shorten
from squad.core.messages import Message, attachments_of, result_message, succeeded
from squad.core.tool import ERROR_PREFIX, ToolError, ToolResult, parse_arguments
from squad_workers.agent.transcript import Call, calls_of, open_calls, text_of

_WARN_AT, _STOP_AT, _STOP_FAILING_AT = 3, 8, 5
_LONGEST_CYCLE = 3
_WARNING = (
    "\n\n[You keep making the same calls and getting the same results. Do something else, or give your answer. "
    "If you go on repeating them, you will be stopped.]"
)
_HOW_TO_WAIT = "\n\n[You need not poll a subagent. Reply without a tool call, and you are woken when it finishes.]"
_SUBAGENT_POLLS = ("get_subagent", "list_subagents")
_UNFINISHED = re.compile(r'"status": "(queued|running|waiting)"')
_SLEEPS = re.compile(r"\bsleep +[1-9]")


class _Exchange(NamedTuple):
    tool: str
    arguments: str
    result: str
    ok: bool

    @property
    def polls_a_subagent(self) -> bool:
        return self.tool in _SUBAGENT_POLLS and bool(_UNFINISHED.search(self.result))

    @property
    def waits(self) -> bool:
        """The same result is then no sign of being stuck: what it waits for has just not happened yet."""
        if self.tool == "check_command":
            return " is running" in self.result.partition("\n")[0]
        return self.polls_a_subagent or (self.tool == "run_command" and bool(_SLEEPS.search(self.arguments)))


_Step = list[_Exchange]


def with_warning(messages: Sequence[Message], result: ToolResult) -> ToolResult:
    """`result` is that of the first open call. The warning goes on a step's last."""
    call, *others = open_calls(messages)
    if others:
        return result
    rounds, cycle = _repetition([*messages, result_message(call.id, result)])
    if rounds < _WARN_AT:
        return result
    if any(exchange.polls_a_subagent for exchange in cycle):
        return result.with_text(result.text + _HOW_TO_WAIT)
    return result if any(exchange.waits for exchange in cycle) else result.with_text(result.text + _WARNING)


def reason_to_stop(messages: Sequence[Message]) -> str | None:
    if error := repeated_failure(messages, _STOP_FAILING_AT):
        return f"The model made the same failing call {_STOP_FAILING_AT} times in a row: {shorten(error, 300)}"
    rounds, cycle = _repetition(messages)
    if rounds < _STOP_AT or any(exchange.waits for exchange in cycle):
        return None
    tools = shorten(", ".join(dict.fromkeys(exchange.tool for exchange in cycle)), 200)
    return (
        f"The model repeated the same calls ({tools}) {_STOP_AT} times with the same results, though it was warned. "
        "Send a message that tells it what to do instead."
    )


def repeated_failure(messages: Sequence[Message], times: int) -> str | None:
    """The error, if the last `times` steps all made the same calls and all of those failed."""
    failed = takewhile(lambda step: not any(each.ok or each.waits for each in step), _latest_steps(messages))
    steps = list(islice(failed, times))
    calls = {tuple((each.tool, each.arguments) for each in step) for step in steps}
    return steps[0][-1].result.removeprefix(ERROR_PREFIX) if len(steps) == times and len(calls) == 1 else None


def _repetition(messages: Sequence[Message]) -> tuple[int, list[_Exchange]]:
    """How many times in a row the latest step, or cycle of steps, has happened, and what it consists of."""
    latest = _latest_steps(messages)
    steps = list(islice(latest, _LONGEST_CYCLE + 1))
    # Every step pays for this, so it looks further back only if the latest one has happened before.
    if any(step == steps[0] for step in steps[1:]):
        steps += islice(latest, _STOP_AT * _LONGEST_CYCLE - len(steps))

    def rounds(length: int) -> int:
        starts = range(0, len(steps), length)
        return len(list(takewhile(lambda start: steps[start : start + length] == steps[:length], starts)))

    length = max(range(1, _LONGEST_CYCLE + 1), key=rounds)
    return rounds(length), [exchange for step in steps[:length] for exchange in step]


def _latest_steps(messages: Sequence[Message]) -> Iterator[_Step]:
    """Newest first, back to the last message from outside."""
    results: list[Message] = []
    for message in reversed(messages):
        if message["role"] == "tool":
            results.append(message)
        elif calls := calls_of(message):
            yield list(map(_exchange, calls, reversed(results)))
            results = []
        else:
            return


def _exchange(call: Call, result: Message) -> _Exchange:
    text = text_of(result).replace(_WARNING, "").replace(_HOW_TO_WAIT, "")
    text += "".join(f" {file['digest']}" for file in attachments_of(result))  # A new screenshot is a new result.
    return _Exchange(call.name, _normalised(call.arguments), text, succeeded(result))


def _normalised(arguments: str) -> str:
    """Spacing and the order of keys make no new call. Long arguments are not worth parsing again at every step."""
    return arguments if len(arguments) > 1000 else _with_sorted_keys(arguments)


@lru_cache(4096)
def _with_sorted_keys(arguments: str) -> str:
    try:
        return json.dumps(parse_arguments(arguments), sort_keys=True)
    except ToolError:
        return arguments
