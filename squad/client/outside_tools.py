"""The tools for a parent that runs outside squad, which nothing can wake and so must ask for its steers."""

import copy
import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pydantic import Field

from squad.client.loans import Loan
from squad.client.outside_parent import OutsideParent
from squad.client.producer import Producer
from squad.client.receipts import Delivery, Receipts
from squad.core.errors import ConflictError, InvalidInputError, NoRouteError
from squad.core.limits import TOOL_OUTPUT_CHARACTERS, shorten
from squad.core.tool import Arguments, Effect, Tool, tool
from squad.store.mailboxes import StoredSteer
from squad.tools.delegation import start_subagent
from squad.tools.pages import longest
from squad.tools.table import SHARED_TOOLS

# A steer ends with what to do about its changes, and with its session's id.
_KEPT_END_CHARACTERS = 400


class Wait(Arguments):
    timeoutSeconds: float = Field(45, ge=0, le=3600, description="How long to wait for a result. Default 45.")


@dataclass(frozen=True)
class _Waiter:
    producer: Producer
    deliver: Delivery
    longest_seconds: float


@tool(Effect.IDEMPOTENT)
async def wait_subagents(waiter: _Waiter, arguments: Wait) -> dict[str, Any]:
    """Wait for subagents to end, and return the results that you have not seen yet.
    Call it again for as long as `running` is above 0."""
    producer, deadline = waiter.producer, time.monotonic() + min(arguments.timeoutSeconds, waiter.longest_seconds)
    mailboxes = (await producer.store_to_wait_on()).mailboxes
    seconds = max(deadline - time.monotonic(), 0)
    steers, running = await waiter.deliver(mailboxes, producer.terms.mailbox, seconds, partial(_fitting, producer))
    result = partial(_result, steers, running)
    return longest(result, producer.sees_whole, most=TOOL_OUTPUT_CHARACTERS, least=2 * _KEPT_END_CHARACTERS)


_START = "Start a subagent in the background and return at once. To get its result, call wait_subagents."
_TOOLS: dict[str, Tool[Any]] = SHARED_TOOLS | {
    start_subagent.name: replace(start_subagent, description=_START),
    wait_subagents.name: wait_subagents,
}


class AsyncTools:
    """squad's tools for your own agent."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._receipts = Receipts()

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """In OpenAI's function format."""
        return [copy.deepcopy(each.schema) for each in _TOOLS.values()]

    @property
    def anthropic_schemas(self) -> list[dict[str, Any]]:
        """In the format of Anthropic's Messages API."""
        functions = (schema["function"] for schema in self.schemas)
        return [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]

    async def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Run a call, given as a mapping or as JSON. A bad one returns `{"error": ...}`, for the model to act on."""
        if name == wait_subagents.name:
            return await self._wait_for(arguments, OutsideParent(), self._receipts.delivery(object()), math.inf)
        return await self._call(name, arguments, OutsideParent())

    async def _call(
        self, name: str, arguments: str | Mapping[str, Any] | None, parent: OutsideParent
    ) -> dict[str, Any]:
        return await _run(name, self._producer.serving(parent), arguments)

    async def _wait_for(
        self, arguments: str | Mapping[str, Any] | None, parent: OutsideParent, deliver: Delivery, seconds: float
    ) -> dict[str, Any]:
        return await _run(wait_subagents.name, _Waiter(self._producer.serving(parent), deliver, seconds), arguments)

    async def _acknowledge(self, steers: Sequence[str]) -> None:
        if steers:
            await (await self._producer.store()).mailboxes.acknowledge(steers)

    def _loan(self, wait: str | None) -> Loan:
        return Loan(wait, self._producer.lease_seconds)

    async def _cancel_wait(self, wait: str, *, take_back: bool) -> None:
        mailboxes = (await self._producer.store()).mailboxes
        await mailboxes.cancel_wait(self._producer.terms, wait, take_back=take_back)


async def _run(name: str, caller: object, arguments: str | Mapping[str, Any] | None) -> dict[str, Any]:
    try:
        if name not in _TOOLS:
            raise InvalidInputError(f"There is no tool '{shorten(str(name), 80)}'. Use: {', '.join(_TOOLS)}.")
        result = await _TOOLS[name].call(caller, arguments)
    except (InvalidInputError, ConflictError, NoRouteError) as error:
        return {"error": str(error)}
    return result if isinstance(result, dict) else {"text": result if isinstance(result, str) else result.text}


def _fitting(producer: Producer, steers: list[StoredSteer]) -> list[StoredSteer]:
    """The first, and as many more as fit whole."""
    for count in range(2, len(steers) + 1):
        is_long = sum(len(steer.text) for steer in steers[:count]) > TOOL_OUTPUT_CHARACTERS
        if is_long or not producer.sees_whole(_result(steers[:count], 999_999, TOOL_OUTPUT_CHARACTERS)):
            return steers[: count - 1]
    return steers


def _result(steers: list[StoredSteer], running: int, characters: int) -> dict[str, Any]:
    return {"steers": [_row(steer, characters) for steer in steers], "running": running}


def _row(steer: StoredSteer, characters: int) -> dict[str, Any]:
    report, text = steer.report, steer.text
    if len(text) > characters:
        start, end = text[: characters - _KEPT_END_CHARACTERS], text[-_KEPT_END_CHARACTERS:]
        text = f"{start}\n[Cut here. get_subagent has the whole answer.]\n{end}"
    has_verdict = report.finish_reason == "check" or (report.check and report.status == "completed")
    verdict = {"checkPassed": report.status == "completed"} if has_verdict else {}
    return {"id": steer.id, "sessionId": report.id, "status": report.status, **verdict, "text": text}
