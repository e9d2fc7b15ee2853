"""Ends the requests that only wait or stream when the server stops. Those that change something run to their end."""

import asyncio

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from squad.servers.http.problems import problem

_STOPPING = "The server is stopping. Sessions go on without it: send the request again."


class Waits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._open: set[asyncio.Timeout] = set()

    def end_all(self) -> None:
        while self._open:
            self._open.pop().reschedule(0)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not _may_last(scope):
            return await self._app(scope, receive, send)
        last: Message | None = None

        async def noting(message: Message) -> None:
            nonlocal last
            last = message
            await send(message)

        try:
            async with asyncio.timeout(None) as limit:
                self._open.add(limit)
                await self._app(scope, receive, noting)
        except TimeoutError:
            if not limit.expired():
                raise
            if last is None:
                await problem(503, "stopping", _STOPPING).response({"Retry-After": "1"})(scope, receive, send)
            elif last["type"] == "http.response.start" or last.get("more_body"):
                await send({"type": "http.response.body"})
        finally:
            self._open.discard(limit)
        return None


def _may_last(scope: Scope) -> bool:
    path: str = scope["path"]
    return scope["method"] == "GET" or path.startswith(("/mcp", "/v1/inboxes/", "/v1/batches"))
