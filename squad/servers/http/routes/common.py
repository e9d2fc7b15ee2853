"""What the routes share."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine
from contextlib import aclosing
from datetime import date
from typing import Annotated, Any, TypeVar
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request, Response
from fastapi.routing import APIRoute
from fastapi.sse import ServerSentEvent
from pydantic import AwareDatetime, BaseModel, BeforeValidator
from pydantic_core import from_json
from starlette.convertors import StringConvertor, register_url_convertor
from starlette.types import ASGIApp, Receive, Scope, Send

from squad.client.shared_client import SharedClient
from squad.core.errors import InvalidInputError, SquadError
from squad.core.limits import shorten
from squad.servers.http.problems import problem_of

LONGEST_WAIT_SECONDS = 600

Item = TypeVar("Item", bound=BaseModel)


class KeepSlashes:
    """A name may hold a slash, sent as %2F. This keeps it escaped for the router, and `{x:name}` then decodes it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and b"%" in scope["raw_path"] and scope["path"].startswith("/v1/"):
            segments = map(unquote, scope["raw_path"].decode().split("/"))
            scope["path"] = "/".join(each.replace("%", "%25").replace("/", "%2F") for each in segments)
        await self._app(scope, receive, send)


class _Name(StringConvertor):
    def convert(self, value: str) -> str:
        return unquote(value)


class _Names(_Name):
    regex = ".+"


register_url_convertor("name", _Name())
register_url_convertor("names", _Names())


class _StrictRequest(Request):
    async def json(self) -> Any:
        """The standard parser takes NaN, half a surrogate pair and any depth, none of which could be sent back."""
        try:
            return from_json(await self.body(), allow_inf_nan=False)
        except ValueError as error:
            raise HTTPException(400, f"The body is not valid JSON ({error}). Correct it.") from None


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def strictly(request: Request) -> Response:
            request = _StrictRequest(request.scope, request.receive)
            self._check_query(request)
            media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
            if self.body_field and media_type != "application/json" and await request.body():
                raise HTTPException(415)
            return await handle(request)

        return strictly

    def _check_query(self, request: Request) -> None:
        """A misspelt filter would otherwise pass everything."""
        known = [parameter.alias for parameter in self.dependant.query_params]
        if unknown := next((name for name in request.query_params if name not in known), None):
            remedy = f"Use {', '.join(known)}." if known else "This route takes none."
            raise InvalidInputError(f"There is no query parameter {shorten(unknown, 60)!r}. {remedy}")


def new_router(tag: str) -> APIRouter:
    return APIRouter(prefix="/v1", tags=[tag], route_class=_Route)


async def _shared(request: Request) -> SharedClient:
    shared: SharedClient = request.app.state.shared
    return shared.passive() if request.state.read_only else shared


def _written_as(pattern: str, example: str) -> BeforeValidator:
    """pydantic would also take any number, as seconds since 1970."""

    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"write it like {example}")
        return text

    return BeforeValidator(checked)


Shared = Annotated[SharedClient, Depends(_shared)]
Key = Annotated[
    str | None, Header(alias="Idempotency-Key", description="Repeating the request with this key does nothing twice.")
]
Day = Annotated[date, _written_as(r"\d{4}-\d\d-\d\d", "2026-01-31")]
Moment = Annotated[AwareDatetime, _written_as(r"\d{4}-\d\d-\d\d[Tt]\d\d:\d\d:.+", "2026-01-31T09:30:00Z")]
Wait = Annotated[float, Query(ge=0, le=LONGEST_WAIT_SECONDS, description="The most seconds to wait.")]


async def server_sent(
    items: AsyncGenerator[Item, None], id_of: Callable[[Item], str | None] = lambda _: None
) -> AsyncIterator[ServerSentEvent]:
    """The last is named `end` or `problem`, so a reader can tell a whole stream from one that was cut."""
    try:
        async with aclosing(items):
            async for item in items:
                yield ServerSentEvent(data=item, id=id_of(item))
    except SquadError as error:
        yield ServerSentEvent(event="problem", data=problem_of(error))
    else:
        yield ServerSentEvent(event="end", data={})
