"""Answers an MCP host's requests with a client's tools, on any transport."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import Server

from squad.client.async_client import AsyncSquad
from squad.client.outside_parent import OutsideParent
from squad.client.receipts import Delivery
from squad.core.errors import SquadError
from squad.core.scheduling import Priority
from squad.servers.mcp.elicitation import Context, Elicitation, host_has_forms
from squad.servers.mcp.hosts import host_named
from squad.servers.mcp.introduction import SERVER_INFO, instructions, listed_tools

# Hosts commonly give up on a call after 60 s.
LONGEST_WAIT_SECONDS = 50.0
# A wait overruns only while Redis is away.
_GRACE_SECONDS = 5
_PROGRESS_SECONDS = 2
# The OpenAI Agents SDK gives up on a call after 5 s, in which the SDK and the local Redis may have to start too.
_WORKER_START_SECONDS = 2


class Handlers(ABC):
    """One conversation's. A transport says how a wait's steers are delivered."""

    def __init__(self, squad: AsyncSquad, host_name: str, longest_wait: float | None, priority: Priority) -> None:
        self._squad, self._tools, self._elicitation = squad, squad.tools(), Elicitation(squad)
        self._host, self._priority = host_named(host_name), priority
        self._longest_wait = longest_wait or LONGEST_WAIT_SECONDS

    @property
    def _longest_call(self) -> float:
        return self._longest_wait + _GRACE_SECONDS

    def server(self) -> Server[Any]:
        return Server(
            SERVER_INFO["name"],
            version=SERVER_INFO["version"],
            instructions=instructions(self._squad),
            on_list_tools=self.list_tools,
            on_call_tool=self.call_tool,
        )

    async def list_tools(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[types.Tool.model_validate(each) for each in listed_tools(self._squad)])

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            if call.name != "wait_subagents":
                work = self._tools._call(call.name, call.arguments, self._parent(context))
                result = await _with_progress(context, work)
            elif not host_has_forms(context):
                result = await _with_progress(context, self._wait(context, call.arguments or {}))
            elif isinstance(outcome := await self._wait_and_elicit(context, call), dict):
                result = outcome
            else:
                return outcome
        except SquadError as error:
            result = {"error": str(error)}
        return self._host.result(result)

    @abstractmethod
    def _delivery(self, context: Context) -> Delivery: ...

    @abstractmethod
    async def _take_back(self, context: Context) -> None:
        """Whatever steers this request has taken, the host will never see."""

    def _parent(self, context: Context) -> OutsideParent:
        return OutsideParent(host_has_forms(context), self._host.sees_whole, _WORKER_START_SECONDS, self._priority)

    async def _wait_and_elicit(
        self, context: Context, call: types.CallToolRequestParams
    ) -> dict[str, Any] | types.InputRequiredResult:
        await self._elicitation.take_answers(call)
        waiting = asyncio.create_task(_with_progress(context, self._wait(context, call.arguments or {})))
        watching = asyncio.create_task(self._elicitation.watch(context, call))
        try:
            await asyncio.wait((waiting, watching), return_when=asyncio.FIRST_COMPLETED)
            if waiting.done():
                return waiting.result()
        finally:
            waiting.cancel()
            watching.cancel()
        await asyncio.wait([waiting])
        await self._take_back(context)
        return watching.result() or await self._wait(context, {"timeoutSeconds": 0})

    async def _wait(self, context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            async with asyncio.timeout(self._longest_call):
                return await self._tools._wait_for(
                    _capped(arguments, self._longest_wait),
                    self._parent(context),
                    self._delivery(context),
                    self._longest_wait,
                )
        except TimeoutError:
            return {"error": "Redis did not answer in time. No result is lost: call wait_subagents again."}


def _capped(arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
    with suppress(TypeError, ValueError, OverflowError):  # The tool itself says what is wrong with it.
        if float(arguments.get("timeoutSeconds", 0)) > seconds:
            return arguments | {"timeoutSeconds": seconds}
    return arguments


async def _with_progress(context: Context, work: Coroutine[Any, Any, dict[str, Any]]) -> dict[str, Any]:
    # In a task of its own, the work is cancelled once. The SDK's scope would cancel its clean-up too.
    task, began = asyncio.create_task(work), time.monotonic()
    try:
        while not (await asyncio.wait([task], timeout=_PROGRESS_SECONDS))[0]:
            seconds = round(time.monotonic() - began)
            await context.session.report_progress(seconds, message=f"Still waiting after {seconds} s.")
        return task.result()
    finally:
        task.cancel()
