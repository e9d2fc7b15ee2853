"""/mcp, whose URL says for which conversation, directory, model and priority a host calls."""

import asyncio
from importlib import import_module

from fastapi import FastAPI, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from squad.client.async_client import AsyncSquad
from squad.client.shared_client import SharedClient
from squad.client.working_directory import move_to
from squad.core.errors import InvalidInputError
from squad.core.limits import shorten
from squad.core.scheduling import Priority
from squad.core.tool import describe
from squad.servers.mcp.conversation import conversation_for


def add_mcp(app: FastAPI, shared: SharedClient) -> None:
    endpoint = _Endpoint(shared)
    app.router.on_startup.append(endpoint.begin_loading)
    app.router.routes.append(Route("/mcp", endpoint, methods=["POST"], include_in_schema=False))


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    conversation: str | None = None
    cwd: str | None = None
    model: str | None = None
    max_wait: float | None = Field(None, ge=0.5, le=3600)
    priority: Priority = "normal"


class _Endpoint:
    _loading: asyncio.Future[object]

    def __init__(self, shared: SharedClient) -> None:
        self._shared = shared

    async def begin_loading(self) -> None:
        """The SDK takes about a second to import. Neither the server's start nor a host's first call should wait."""
        self._loading = asyncio.get_running_loop().run_in_executor(None, import_module, "squad.servers.mcp.http")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await asyncio.shield(self._loading)
        from squad.servers.mcp.http import Exchange, Posted

        request = Request(scope, receive)
        query, posted = _query_of(request), Posted.read(await request.body(), request.headers)
        exchange = Exchange(self._client(query, posted.host_name), posted, query.max_wait, query.priority)
        answering = asyncio.create_task(exchange.answer(scope, receive, send))
        try:
            await asyncio.shield(answering)
        except asyncio.CancelledError:
            # The server is stopping. A host that got no answer would hang, or start its subagent a second time.
            exchange.stop_waiting()
            await answering

    def _client(self, query: _Query, host_name: str) -> AsyncSquad:
        def joining(conversation: str | None) -> AsyncSquad:
            squad = self._shared.squad(conversation, model=query.model)
            if query.cwd:
                move_to(squad, query.cwd)
            return squad

        return joining(query.conversation or conversation_for("http", joining(None).cwd, host_name))


def _query_of(request: Request) -> _Query:
    try:
        return _Query.model_validate(dict(request.query_params))
    except ValidationError as error:
        known = ", ".join(_Query.model_fields)
        raise InvalidInputError(f"The URL is not valid ({shorten(describe(error), 300)}). It takes: {known}.") from None
