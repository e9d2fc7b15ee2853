"""MCP over streamable HTTP. Each request stands alone, so any server may answer it."""

import asyncio
import base64
import hashlib
import json
import logging
import secrets
import sys
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import anyio
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from sse_starlette.sse import AppStatus
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import Message, Receive, Scope, Send

from squad.client.async_client import AsyncSquad
from squad.client.receipts import Delivery
from squad.core.errors import SquadError, StoreUnavailableError
from squad.core.scheduling import Priority
from squad.servers.mcp.elicitation import Context
from squad.servers.mcp.handlers import Handlers
from squad.servers.mcp.introduction import at, host_name

T = TypeVar("T")

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.1
_SESSION_HEADER = "mcp-session-id"
_STOPPING = "The server is stopping, and the subagents go on. No result is lost: call wait_subagents again."


@dataclass(frozen=True)
class Posted:
    """A host's message, and what it shows of the host."""

    body: bytes
    message: object
    host_name: str
    session: str | None
    """Before version 2026-07-28, a host says its name only once. So the name is in the id that it is then given."""

    @classmethod
    def read(cls, body: bytes, headers: Headers) -> Self:
        message, session = None, headers.get(_SESSION_HEADER)
        with suppress(ValueError, RecursionError):  # The SDK says what is wrong with it.
            message = json.loads(body)
        name = host_name(message)
        if at(message, "method") == "initialize":
            session = f"{secrets.token_hex(16)}.{base64.urlsafe_b64encode(name.encode()).decode()}"
        elif session and not name:
            with suppress(ValueError):
                name = base64.urlsafe_b64decode(session.partition(".")[2]).decode()
        return cls(body, message, name, session)

    def wait_name(self, conversation: str, request: object) -> str | None:
        """Request ids are unique only within a session. A host without one cancels by closing the connection."""
        whose = json.dumps([conversation, self.session, str(request)])
        return hashlib.sha256(whose.encode()).hexdigest()[:32] if self.session else None


class Exchange(Handlers):
    """One request and its answer. A steer counts as delivered once it has been written to an open connection."""

    def __init__(self, squad: AsyncSquad, posted: Posted, longest_wait: float | None, priority: Priority) -> None:
        super().__init__(squad, posted.host_name, longest_wait, priority)
        self._posted, self._stopping = posted, asyncio.Event()
        self._loan = self._tools._loan(posted.wait_name(squad.conversation, at(posted.message, "id")))
        self._host_has_left = self._was_sent = False

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": self._posted.body}]

        async def receiving() -> Message:
            message = unread.pop() if unread else await receive()
            self._host_has_left |= message["type"] == "http.disconnect"
            return message

        async def sending(message: Message) -> None:
            if message["type"] == "http.response.start" and self._posted.session:
                MutableHeaders(scope=message)[_SESSION_HEADER] = self._posted.session
            is_heard = not self._host_has_left
            await send(message)
            self._was_sent |= is_heard and any(id.encode() in message.get("body", b"") for id in self._loan.steers)

        is_noted = await self._note_cancellation()
        # Otherwise the SDK's streams are cut, unanswered, as soon as the server is signalled.
        AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]
        # The app has already limited the body.
        sdk = StreamableHTTPSessionManager(self.server(), stateless=True, max_request_body_size=sys.maxsize)
        try:
            async with sdk.run():
                await sdk.handle_request(scope, receiving, sending)
        finally:
            with anyio.CancelScope(shield=True):
                await self._end_loan()
        if not is_noted:
            await self._unless_stopping(self._keep_noting_cancellation())

    def stop_waiting(self) -> None:
        """Any other call runs to its end."""
        self._stopping.set()

    async def _wait(self, context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
        return await self._unless_stopping(super()._wait(context, arguments)) or {"error": _STOPPING}

    async def _unless_stopping(self, work: Coroutine[Any, Any, T]) -> T | None:
        working, stopping = asyncio.create_task(work), asyncio.create_task(self._stopping.wait())
        try:
            await asyncio.wait((working, stopping), return_when=asyncio.FIRST_COMPLETED)
            return working.result() if working.done() else None
        finally:
            working.cancel()
            stopping.cancel()

    def _delivery(self, context: Context) -> Delivery:
        return self._loan.deliver

    async def _take_back(self, context: Context) -> None:
        await self._loan.end(was_sent=False)

    async def _note_cancellation(self) -> bool:
        """The SDK would look for the request in this process. Hosts keep its connection open, but drop its answer."""
        message = self._posted.message
        wait = self._posted.wait_name(self._squad.conversation, at(message, "params", "requestId"))
        if at(message, "method") == "notifications/cancelled" and wait:
            try:
                await self._tools._cancel_wait(wait, take_back=not self._host.cancels_when_done)
            except StoreUnavailableError:
                return False
        return True

    async def _keep_noting_cancellation(self) -> None:
        """No host cancels twice. The wait rides out the outage, and would then send its steers to nobody."""
        with suppress(TimeoutError, SquadError):
            async with asyncio.timeout(self._longest_call):
                while not await self._note_cancellation():
                    await asyncio.sleep(_RETRY_SECONDS)

    async def _end_loan(self) -> None:
        try:
            await self._loan.end(was_sent=self._was_sent)
        except SquadError as error:
            log.warning("The results of a wait may come a second time. %s", error)
