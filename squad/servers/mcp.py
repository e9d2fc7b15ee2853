"""Serves a client's tools to an MCP host, over stdio."""

import asyncio
import json
import time
from collections import deque
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from squad.client.async_client import AsyncSquad
from squad.client.outside_tools import AsyncTools
from squad.core.errors import SquadError
from squad.core.tool import Effect
from squad.core.version import __version__
from squad.servers.elicitation import Context, Elicitation, host_has_forms
from squad.tools.table import SHARED_TOOLS

# Hosts commonly give up on a call after 60 s.
LONGEST_WAIT_SECONDS = 50.0
# A wait overruns only while Redis is away.
_GRACE_SECONDS = 5
_PROGRESS_SECONDS = 2

_INSTRUCTIONS = (
    "squad runs subagents in the background, in {cwd}. Start each with start_subagent; list_agent_presets shows the "
    "kinds. Their results are not pushed to you: call wait_subagents, and again while its `running` is above 0. "
    "They go on if this server stops. This is conversation {conversation}."
)


async def serve(squad: AsyncSquad) -> None:
    """Until the host closes standard input. Meanwhile the SDK diverts stray output to standard error."""
    handlers = _Handlers(squad.tools(), Elicitation(squad))
    server: Server[Any] = Server(
        "squad",
        version=__version__,
        instructions=_INSTRUCTIONS.format(cwd=squad.cwd, conversation=squad.conversation),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, handlers.cancelled)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


class _Handlers:
    def __init__(self, tools: AsyncTools, elicitation: Elicitation) -> None:
        self._tools, self._elicitation = tools, elicitation
        self._cancelled: deque[str] = deque(maxlen=1000)
        self._answered_wait: str | None = None

    async def list_tools(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_described(schema["function"]) for schema in self._tools.schemas])

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            if call.name != "wait_subagents":
                self._tools._set_asks(host_has_forms(context))
                work = self._tools.call(call.name, call.arguments)
            elif host_has_forms(context):
                return await self._wait_and_elicit(context, call)
            else:
                work = self._wait(str(context.request_id), call.arguments or {})
            return _to_result(await _with_progress(context, work))
        except SquadError as error:
            return _to_result({"error": str(error)})

    async def cancelled(self, context: Context, notice: types.CancelledNotificationParams) -> None:
        self._cancelled.append(str(notice.request_id))

    async def _wait_and_elicit(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        await self._elicitation.take_answers(call)
        request = str(context.request_id)
        waiting = asyncio.create_task(_with_progress(context, self._wait(request, call.arguments or {})))
        watching = asyncio.create_task(self._elicitation.watch(context, call))
        try:
            await asyncio.wait((waiting, watching), return_when=asyncio.FIRST_COMPLETED)
            if waiting.done():
                return _to_result(waiting.result())
        finally:
            waiting.cancel()
            watching.cancel()
        # The wait that was cut short may just have taken steers, which the host will never see.
        self._tools._forget_delivery()
        return watching.result() or _to_result(await self._wait(request, {"timeoutSeconds": 0}))

    async def _wait(self, request: str, arguments: dict[str, Any]) -> dict[str, Any]:
        # A cancellation can cross the answer on the wire. The host then drops that answer, steers and all.
        if self._answered_wait in self._cancelled:
            self._tools._forget_delivery()
        try:
            async with asyncio.timeout(LONGEST_WAIT_SECONDS + _GRACE_SECONDS):
                result = await self._tools.call("wait_subagents", _capped(arguments))
        except TimeoutError:
            return {"error": "Redis did not answer in time. No result is lost: call wait_subagents again."}
        if "steers" in result:
            self._answered_wait = request
        return result


def _described(function: dict[str, Any]) -> types.Tool:
    tool = SHARED_TOOLS.get(function["name"])
    return types.Tool(
        name=function["name"],
        description=function["description"],
        input_schema=function["parameters"],
        annotations=types.ToolAnnotations(read_only_hint=tool is not None and tool.effect is Effect.READ),
    )


def _capped(arguments: dict[str, Any]) -> dict[str, Any]:
    with suppress(TypeError, ValueError, OverflowError):  # The tool itself says what is wrong with it.
        if float(arguments.get("timeoutSeconds", 0)) > LONGEST_WAIT_SECONDS:
            return arguments | {"timeoutSeconds": LONGEST_WAIT_SECONDS}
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


def _to_result(result: dict[str, Any]) -> types.CallToolResult:
    # get_subagent has an `error` too, among other fields. That one is the session's, not the call's.
    is_error = result.keys() == {"error"}
    text = result["error"] if is_error else json.dumps(result, ensure_ascii=False)
    content = types.TextContent(type="text", text=text)
    return types.CallToolResult(content=[content], structured_content=result, is_error=is_error)
