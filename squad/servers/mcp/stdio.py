"""The MCP server on stdio, which has one host for as long as it lives."""

import asyncio
import re
import signal
import time
from contextlib import suppress
from typing import IO, cast

import anyio
from mcp import types
from mcp.server.stdio import stdio_server

from squad.client.async_client import AsyncSquad
from squad.client.receipts import Delivery, Receipts
from squad.core.errors import SquadError
from squad.core.scheduling import Priority
from squad.servers.mcp.elicitation import Context
from squad.servers.mcp.handlers import Handlers
from squad.servers.mcp.opening import Opening

_FAREWELL_SECONDS = 1


async def serve(
    squad: AsyncSquad, opening: Opening, host_name: str, longest_wait: float | None, priority: Priority
) -> None:
    """Until the host closes standard input, or signals."""
    handlers = _StdioHandlers(squad, host_name, longest_wait, priority)
    server = handlers.server()
    server.add_notification_handler("notifications/cancelled", types.CancelledNotificationParams, handlers.cancelled)
    stopping = asyncio.create_task(_stop_at_signal(handlers))
    wire = anyio.AsyncFile(cast(IO[str], opening))
    async with stdio_server(wire, wire) as (incoming, outgoing):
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


class _StdioHandlers(Handlers):
    def __init__(self, squad: AsyncSquad, host_name: str, longest_wait: float | None, priority: Priority) -> None:
        super().__init__(squad, host_name, longest_wait, priority)
        self._receipts = Receipts()
        self._latest_wait = ("", 0.0)

    async def call_tool(
        self, context: Context, call: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        try:
            return await super().call_tool(context, call)
        except BaseException:
            await self._take_back(context)
            raise

    async def cancelled(self, context: Context, notice: types.CancelledNotificationParams) -> None:
        # A cancellation can cross the answer on the wire. The host then drops that answer, steers and all.
        if not self._host.cancels_when_done:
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
