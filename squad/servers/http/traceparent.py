"""Puts the sessions that a request starts under the span that its `traceparent` header names."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from squad.client import caller_span


class UnderCallersSpan:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with caller_span.under(Headers(raw=scope.get("headers", [])).get("traceparent")):
            await self._app(scope, receive, send)
