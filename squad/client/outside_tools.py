"""The tools for a parent that runs outside squad, which nothing can wake and so must ask for its steers."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic import Field

from squad.client.producer import Producer
from squad.core.errors import ConflictError, InvalidInputError, NoRouteError
from squad.core.limits import TOOL_OUTPUT_CHARACTERS, shorten
from squad.core.tool import Arguments, Effect, Tool
from squad.store.mailboxes import StoredSteer
from squad.tools.table import SHARED_TOOLS

_BATCH = 50


class Wait(Arguments):
    timeoutSeconds: float = Field(45, ge=0, le=3600, description="How long to wait for a result. Default 45.")


class AsyncTools:
    """squad's tools for your own agent."""

    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._delivered: list[str] = []
        description = (
            "Wait for subagents to end, and return the results that you have not seen yet. "
            "Call it again for as long as `running` is above 0."
        )
        wait: Tool[Any] = Tool("wait_subagents", description, Effect.IDEMPOTENT, Wait, self._wait)
        self._tools = {**SHARED_TOOLS, wait.name: wait}

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """In OpenAI's function format."""
        return [copy.deepcopy(tool.schema) for tool in self._tools.values()]

    @property
    def anthropic_schemas(self) -> list[dict[str, Any]]:
        """In the format of Anthropic's Messages API."""
        functions = (schema["function"] for schema in self.schemas)
        return [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]

    async def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Run a call, given as a mapping or as JSON. A bad one returns `{"error": ...}`, for the model to act on."""
        try:
            if name not in self._tools:
                raise InvalidInputError(f"There is no tool '{shorten(str(name), 80)}'. Use: {', '.join(self._tools)}.")
            result = await self._tools[name].call(self._producer, arguments)
        except (InvalidInputError, ConflictError, NoRouteError) as error:
            return {"error": str(error)}
        return result if isinstance(result, dict) else {"text": result if isinstance(result, str) else result.text}

    def _set_asks(self, asks: bool) -> None:
        """Whether a person will answer the subagents that start from now on. It is no argument: a model may not say."""
        self._producer.tools_ask = asks

    def _forget_delivery(self) -> None:
        """The last batch never reached the parent, so the next wait must not acknowledge it."""
        self._delivered = []

    async def _wait(self, producer: Producer, arguments: Wait) -> dict[str, Any]:
        mailboxes, mailbox = (await producer.store_to_wait_on()).mailboxes, producer.terms.mailbox
        await mailboxes.acknowledge(self._delivered)
        steers: list[StoredSteer] = []
        with suppress(TimeoutError):
            steers = _first_that_fit(await mailboxes.receive(mailbox, _BATCH, arguments.timeoutSeconds))
        running = await mailboxes.outstanding(mailbox) - len(steers)
        self._delivered = [steer.id for steer in steers]
        return {"steers": [_row(steer) for steer in steers], "running": max(running, 0)}


def _row(steer: StoredSteer) -> dict[str, Any]:
    report = steer.report
    has_verdict = report.finish_reason == "check" or (report.check and report.status == "completed")
    verdict = {"checkPassed": report.status == "completed"} if has_verdict else {}
    return {"id": steer.id, "sessionId": report.id, "status": report.status, **verdict, "text": steer.text}


def _first_that_fit(steers: list[StoredSteer]) -> list[StoredSteer]:
    while len(steers) > 1 and sum(len(steer.text) for steer in steers) > TOOL_OUTPUT_CHARACTERS:
        steers = steers[:-1]
    return steers
