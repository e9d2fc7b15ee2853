"""Every error as a problem document (RFC 9457), whose `detail` holds the cause and the remedy."""

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.routing import Match

from squad.archive import ArchiveError
from squad.core import errors
from squad.core.limits import shorten
from squad.core.reports import Record
from squad.sessions.roots import OutsideRootsError

MEDIA_TYPE = "application/problem+json"

# The first that fits is used.
_KINDS: dict[type[errors.SquadError], tuple[int, str]] = {
    OutsideRootsError: (403, "outside_roots"),
    errors.NotFoundError: (404, "not_found"),
    errors.InvalidInputError: (400, "invalid_input"),
    errors.ConflictError: (409, "conflict"),
    errors.NoRouteError: (409, "no_route"),
    errors.SettingsError: (503, "settings"),
    errors.StoreUnavailableError: (503, "store_unavailable"),
    ArchiveError: (503, "archive"),
    errors.StoreError: (503, "store"),
    errors.SquadError: (409, "conflict"),
}
_MOST_FAULTS = 5


class Problem(Record):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    """The kind of error, for programs."""
    detail: str
    """The cause and the remedy, for people."""

    def response(self, headers: Mapping[str, str] | None = None) -> Response:
        return Response(self.model_dump_json(), self.status, headers, MEDIA_TYPE)


def problem(status: int, code: str, detail: str) -> Problem:
    text = detail.encode(errors="replace").decode()
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=text)


def problem_of(error: errors.SquadError) -> Problem:
    return problem(*next(kind for base, kind in _KINDS.items() if isinstance(error, base)), str(error))


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(errors.SquadError)
    async def ours(_: Request, error: errors.SquadError) -> Response:
        may_pass = isinstance(error, errors.StoreUnavailableError)
        return problem_of(error).response({"Retry-After": "2"} if may_pass else None)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        faults = " ".join(dict.fromkeys(map(_fault, error.errors()[:_MOST_FAULTS])))
        return problem(400, "invalid_input", f"{faults} /openapi.json describes each route.").response()

    @app.exception_handler(HTTPException)
    async def refused(request: Request, error: HTTPException) -> Response:
        path = shorten(request.scope["path"], 100)
        code, detail = {
            404: ("not_found", f"There is nothing at {path}. /openapi.json lists the routes."),
            405: ("method_not_allowed", f"{path} does not take {request.method}. /openapi.json lists the routes."),
            415: ("not_json", "The body must be JSON. Send it with `Content-Type: application/json`."),
        }.get(error.status_code, ("invalid_input", error.detail))
        headers = {"Allow": _methods(app, request)} if error.status_code == 405 else error.headers
        return problem(error.status_code, code, detail).response(headers)

    @app.exception_handler(Exception)
    async def unforeseen(_: Request, error: Exception) -> Response:
        detail = f"The server failed with {type(error).__name__}, which is a bug in squad. Its log has the details."
        return problem(500, "internal", detail).response({"Connection": "close"})


def _methods(app: FastAPI, request: Request) -> str:
    """The router names only those of the first route that has the path."""

    def is_taken(method: str) -> bool:
        return any(route.matches({**request.scope, "method": method})[0] is Match.FULL for route in app.routes)

    return ", ".join(filter(is_taken, ("GET", "POST", "PUT", "DELETE"))) or "GET"


def _fault(fault: Mapping[str, Any]) -> str:
    """Without the value, which may be large or secret."""
    where, *inside = fault["loc"]
    name = f"`{shorten('.'.join(map(str, inside)), 80)}` in the {where}" if inside else f"The {where}"
    if fault["type"] == "missing":
        return f"{name} is missing."
    if fault["type"] == "extra_forbidden":
        return f"{name} is unknown."
    return f"{name} is not valid: {shorten(fault['msg'].removeprefix('Value error, '), 300).rstrip('.')}."
