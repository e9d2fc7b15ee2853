"""The routes, the schema that describes them, and the page."""

from functools import cache
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from squad.client.shared_client import SharedClient
from squad.core.version import __version__
from squad.servers.http.mcp_route import add_mcp
from squad.servers.http.page import add_page
from squad.servers.http.problems import MEDIA_TYPE, Problem, answer_with_problems
from squad.servers.http.routes import asks, changes, conversations, fleet, history, sessions
from squad.servers.http.routes.common import KeepSlashes
from squad.servers.http.traceparent import UnderCallersSpan


def create_app(shared: SharedClient) -> FastAPI:
    """It trusts its callers, so it must stand behind a `Guard`."""
    # The pages of documentation would load their scripts from another host.
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False, generate_unique_id_function=lambda r: r.name)
    app.state.shared = shared
    app.add_middleware(KeepSlashes)
    app.add_middleware(UnderCallersSpan)
    for part in (sessions, history, changes, asks, conversations, fleet):
        app.include_router(part.router)
    add_mcp(app, shared)
    add_page(app)
    answer_with_problems(app)
    app.openapi = cache(lambda: _schema(app))  # type: ignore[method-assign]
    return app


def _schema(app: FastAPI) -> dict[str, Any]:
    """With our errors in place of FastAPI's, and the token that the guard asks for."""
    schema = get_openapi(title="squad", version=__version__, routes=app.routes)
    models = schema["components"]["schemas"]
    del models["HTTPValidationError"], models["ValidationError"]
    models["Problem"] = Problem.model_json_schema()
    refusal = {
        "description": "A problem",
        "content": {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}},
    }
    for operations in schema["paths"].values():
        for operation in operations.values():
            operation["responses"].pop("422", None)
            operation["responses"] |= {"4XX": refusal, "503": refusal}
    schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    return schema | {"security": [{"token": []}]}
