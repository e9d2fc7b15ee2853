"""Serves a client's tools to an MCP host: the handlers of every transport, and the server on stdio."""

import asyncio
import re
import signal
import time
from abc import ABC, abstractmethod
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from squad.client.async_client import AsyncSquad
from squad.client.outside_parent import OutsideParent
from squad.client.receipts import Delivery, Receipts
from squad.core.errors import SquadError
from squad.core.version import __version__
from squad.servers.elicitation import Context, Elicitation, host_has_forms
from squad.servers.mcp_hosts import Host, described, host_named

# Hosts commonly give up on a call after 60 s.
LONGEST_WAIT_SECONDS = 50.0
# A wait overruns only while Redis is away.
_GRACE_SECONDS = 5
_PROGRESS_SECONDS = 2
# The OpenAI Agents SDK gives up on a call after 5 s, and the local Redis may have to start too.
_WORKER_START_SECONDS = 2.5
_FAREWELL_SECONDS = 1

INSTRUCTIONS = (
    "squad runs subagents in the background, in {cwd}. Start each with start_subagent; list_agent_presets shows the "
    "kinds. Their results are not pushed to you: call wait_subagents, and again while its `running` is above 0. "
    "They go on if this server stops. This is conversation {conversation}."
)


async def serve(squad: AsyncSquad, longest_wait: float | None = None) -> None:
    """Until the host closes standard input, or signals. Meanwhile the SDK diverts stray output to standard error."""
    handlers = _StdioHandlers(squad, longest_wait)
    server: Server[Any] = Server(
        "squad",
        version=__version__,
        instructions=INSTRUCTIONS.format(cwd=squad.cwd, conversation=squad.conversation),
        on_list_tools=handlers.list_tools,
        on_call_tool=handlers.call_tool,
    )
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, handlers.cancelled)
    stopping = asyncio.create_task(_stop_at_signal(handlers))
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
    await handlers.acknowledge()
    stopping.cancel()


async def _stop_at_signal(handlers: "_StdioHandlers") -> None:
    """Many hosts end their servers so. It dies of the signal, since nothing interrupts the read of standard input."""
    signals: asyncio.Queue[signal.Signals] = asyncio.Queue()
    for each in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(each, signals.put_nowait, each)
    number = await signals.get()
    await handlers.acknowledge()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


class Handlers(ABC):
    """One conversation's. A transport says how a wait's steers are delivered."""

    def __init__(self, squad: AsyncSquad, longest_wait: float | None) -> None:
        self._tools, self._elicitation = squad.tools(), Elicitation(squad)
        self._longest_wait = longest_wait or LONGEST_WAIT_SECONDS

    async def list_tools(self, context: Context, _: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[described(schema["function"]) for schema in self._tools.schemas])

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            if call.name != "wait_subagents":
                result = await _with_progress(context, self._tools._call(call.name, call.arguments, _parent(context)))
            elif not host_has_forms(context):
                result = await _with_progress(context, self._wait(context, call.arguments or {}))
            elif isinstance(outcome := await self._wait_and_elicit(context, call), dict):
                result = outcome
            else:
                return outcome
        except SquadError as error:
            result = {"error": str(error)}
        return _host(context).result(result)

    @abstractmethod
    def _delivery(self, context: Context) -> Delivery: ...

    @abstractmethod
    async def _take_back(self, context: Context) -> None:
        """Whatever steers this request has taken, the host will never see."""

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
            async with asyncio.timeout(self._longest_wait + _GRACE_SECONDS):
                return await self._tools._wait_for(
                    _capped(arguments, self._longest_wait),
                    _parent(context),
                    self._delivery(context),
                    self._longest_wait,
                )
        except TimeoutError:
            return {"error": "Redis did not answer in time. No result is lost: call wait_subagents again."}


class _StdioHandlers(Handlers):
    def __init__(self, squad: AsyncSquad, longest_wait: float | None) -> None:
        super().__init__(squad, longest_wait)
        self._receipts = Receipts()
        self._latest_wait = ("", 0.0)

    async def cancelled(self, context: Context, notice: types.CancelledNotificationParams) -> None:
        # A cancellation can cross the answer on the wire. The host then drops that answer, steers and all.
        if not _host(context).cancels_when_done:
            self._receipts.forget(str(notice.request_id))
        request, began = self._latest_wait
        if request == str(notice.request_id) and re.search("timed? ?out", notice.reason or "", re.IGNORECASE):
            # No host announces its timeout, but this one has now shown it.
            self._longest_wait = min(self._longest_wait, max(0.8 * (time.monotonic() - began), 0.5))

    async def acknowledge(self) -> None:
        """A host that leaves in good order has read its answers. If Redis is away, they come again."""
        with suppress(SquadError, TimeoutError):
            async with asyncio.timeout(_FAREWELL_SECONDS):
                await self._tools._acknowledge(self._receipts.returned)

    def _delivery(self, context: Context) -> Delivery:
        self._latest_wait = (str(context.request_id), time.monotonic())
        return self._receipts.delivery(str(context.request_id))

    async def _take_back(self, context: Context) -> None:
        self._receipts.forget(str(context.request_id))

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            return await super().call_tool(context, call)
        except BaseException:
            await self._take_back(context)
            raise


def _capped(arguments: dict[str, Any], seconds: float) -> dict[str, Any]:
    with suppress(TypeError, ValueError, OverflowError):  # The tool itself says what is wrong with it.
        if float(arguments.get("timeoutSeconds", 0)) > seconds:
            return arguments | {"timeoutSeconds": seconds}
    return arguments


def _host(context: Context) -> Host:
    hello = context.session.client_params
    return host_named(hello.client_info.name if hello else None)


def _parent(context: Context) -> OutsideParent:
    return OutsideParent(host_has_forms(context), _host(context).sees_whole, _WORKER_START_SECONDS)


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
