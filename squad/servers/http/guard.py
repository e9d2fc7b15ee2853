"""What every request passes before any route sees it: its host, its origin, its token and the size of its body."""

import hmac
import ipaddress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from squad.core.limits import MIB, shorten
from squad.servers.http.problems import Problem, problem

BODY_BYTES = 20 * MIB
"""Room for a message's files in base64."""

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}
_NO_TOKEN = "Send the server's token as `Authorization: Bearer TOKEN`. It is SQUAD_API_TOKEN, or in the printed link."
_TOO_LARGE = (
    f"The body is over the limit of {BODY_BYTES // MIB} MiB. Send fewer or smaller files, or name them by path."
)


@dataclass(frozen=True)
class Access:
    token: str | None = field(repr=False)
    read_token: str | None = field(repr=False)
    hosts: tuple[str, ...]
    """The names that it answers to, besides loopback's."""
    any_host: bool


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Guard:
    """It tells the routes whether the caller may only read, in `scope["state"]["read_only"]`."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # Only the page's files have a tag. A browser may keep those, if it asks each time.
                headers.setdefault("Cache-Control", "no-cache" if "etag" in headers else "no-store")
            await send(message)

        headers = Headers(scope=scope)
        may_write = _bears(headers, self._access.token)
        scope.setdefault("state", {})["read_only"] = not may_write
        admitted = self._refusal(scope, headers, may_write) or await _with_whole_body(scope, headers, receive)
        if isinstance(admitted, Problem):
            challenge = {"WWW-Authenticate": "Bearer"} if admitted.status == 401 else None
            await admitted.response(challenge)(scope, receive, send_with_headers)
        elif admitted:
            await self._app(scope, admitted, send_with_headers)
        return None

    def _refusal(self, scope: Scope, headers: Headers, may_write: bool) -> Problem | None:
        access, host, origin = self._access, headers.get("host", ""), headers.get("origin")
        name = _host_of(f"//{host}")
        if not (access.any_host or is_loopback(name) or name in access.hosts):
            detail = f"This server does not answer to {shorten(host, 80)!r}. Add its name to SQUAD_API_HOSTS."
            return problem(403, "wrong_host", detail)
        # A proxy may put its own name for the server in Host, and leave the public one in Origin.
        if origin is not None and origin.partition("://")[2] != host and _host_of(origin) not in access.hosts:
            detail = "Other sites' pages cannot use this server. If it is behind a proxy, set SQUAD_API_HOSTS."
            return problem(403, "cross_site", detail)
        area = scope["path"].lstrip("/").partition("/")[0]
        # MCP has its own verbs inside any method.
        only_reads = scope["method"] in ("GET", "HEAD") and area != "mcp"
        if may_write or (only_reads and area != "v1"):
            return None
        if not _bears(headers, access.read_token):
            return problem(401, "unauthorized", _NO_TOKEN)
        return None if only_reads else problem(403, "read_only", "This token can only read. Use SQUAD_API_TOKEN.")


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _bears(headers: Headers, token: str | None) -> bool:
    scheme, _, given = headers.get("authorization", "").partition(" ")
    return bool(token and scheme.lower() == "bearer" and hmac.compare_digest(given.strip().encode(), token.encode()))


async def _with_whole_body(scope: Scope, headers: Headers, receive: Receive) -> Receive | Problem | None:
    """Read here, so that the limit holds whatever a route does with it. None if the caller has gone."""
    if scope["method"] in ("GET", "HEAD"):
        return _without_body(receive)
    too_large = int(headers.get("content-length", 0)) > BODY_BYTES
    body, has_more = bytearray(), True
    while has_more and not too_large:
        if (message := await receive())["type"] == "http.disconnect":
            return None
        body += message.get("body", b"")
        has_more, too_large = message.get("more_body", False), len(body) > BODY_BYTES
    if too_large:
        return problem(413, "too_large", _TOO_LARGE)
    unread: list[Message] = [{"type": "http.request", "body": bytes(body)}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay


def _without_body(receive: Receive) -> Receive:
    """Some of these need no token, so nothing that they send is kept."""

    async def emptied() -> Message:
        return {**await receive(), "body": b""}

    return emptied
