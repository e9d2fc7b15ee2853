"""Serves the web page. Its files hold no data, so they need no token."""

from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

_STATIC = Path(__file__).with_name("static")
_VIEWS = ("/", "/fleet", "/new", "/sessions/{rest:path}")


def add_page(app: FastAPI) -> None:
    async def view(_: Request) -> Response:
        return FileResponse(_STATIC / "index.html")

    app.mount("/static", StaticFiles(directory=_STATIC))
    for path in _VIEWS:
        app.add_route(path, view, ["GET"], include_in_schema=False)
