"""Downloads one text, within limits, from addresses that are public or that the operator allows."""

import asyncio
import errno
import re
import socket
from collections.abc import Sequence
from typing import NamedTuple

import aiohttp

from squad.config.fetch_rules import Exemption, may_connect
from squad.core import limits
from squad.core.limits import shorten
from squad.core.tool import ToolError
from squad.core.version import __version__

BODY_BYTES = 5 * limits.MIB
SECONDS = 30.0
REDIRECTS = 10
_TEXT = re.compile(r"text/.*|.*[/+](json|xml)|application/(x-)?(javascript|yaml|toml|ndjson|sh)")


class Download(NamedTuple):
    url: str
    status: int
    content_type: str
    text: str


class _Gate:
    """Judges each socket by the address that it is about to connect to, so no spelling or DNS answer slips past."""

    def __init__(self, exemptions: Sequence[Exemption]) -> None:
        self._exemptions = exemptions
        self._host = ""

    async def note_host(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Runs before the first request and before each redirect's."""
        self._host = request.url.raw_host or ""
        return await send(request)

    def open_socket(self, found: aiohttp.AddrInfoType) -> socket.socket:
        family, kind, protocol, _, (address, port, *_) = found
        if not may_connect(self._host, str(address), int(port), self._exemptions):
            # An OSError, so that the host's other addresses are still tried.
            raise PermissionError(
                errno.EACCES, "it is not a public address, and the operator has not listed it in SQUAD_FETCH_ALLOW"
            )
        return socket.socket(family, kind, protocol)


async def download(url: str, exemptions: Sequence[Exemption]) -> Download:
    if not url.lower().startswith(("http://", "https://")):
        raise ToolError("The URL must begin with http:// or https://.")
    try:
        async with (
            asyncio.timeout(SECONDS),
            _client(_Gate(exemptions)) as client,
            client.get(url, max_redirects=REDIRECTS + 1) as response,
        ):
            return Download(str(response.url), response.status, response.content_type, await _text(response))
    except ToolError:  # It is a ValueError too.
        raise
    except TimeoutError:
        raise ToolError(f"The download took over {SECONDS:g} s. Try again, or use another source.") from None
    except aiohttp.TooManyRedirects:
        raise ToolError(f"The URL redirects more than {REDIRECTS} times. Use another source.") from None
    except aiohttp.RedirectClientError as error:
        raise ToolError(f"It redirects to {shorten(str(error), 200)!r}, which is not a valid http(s) URL.") from None
    except aiohttp.ClientConnectorError as error:
        cause = shorten(error.os_error.strerror or str(error.os_error), 300)
        raise ToolError(f"Cannot connect to {shorten(error.host, 200)}:{error.port}: {cause}.") from None
    except (aiohttp.InvalidURL, ValueError):
        raise ToolError(f"{shorten(url, 200)!r} is not a valid URL. Check its host and port.") from None
    except aiohttp.ClientError as error:
        raise ToolError(f"The download failed: {shorten(str(error), 300)}. Try again.") from None


def _client(gate: _Gate) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(socket_factory=gate.open_socket),
        middlewares=[gate.note_host],
        headers={"User-Agent": f"squad/{__version__}", "Accept-Encoding": "gzip, deflate"},
        trust_env=False,
    )


async def _text(response: aiohttp.ClientResponse) -> str:
    if "Content-Type" in response.headers and not _TEXT.fullmatch(response.content_type):
        raise ToolError(f"It is {shorten(response.content_type, 80)} (HTTP {response.status}), not HTML, text or JSON.")
    body = bytearray()
    async for chunk in response.content.iter_any():  # Already decompressed.
        body += chunk
        if len(body) > BODY_BYTES:
            raise ToolError(f"It is over the limit of {BODY_BYTES // limits.MIB} MiB. Look for a smaller page.")
    try:
        return body.decode(response.charset or "utf-8", "replace").removeprefix("\ufeff")
    except (LookupError, UnicodeError):
        raise ToolError(f"It is in an unknown charset, {shorten(response.charset or '', 40)!r}.") from None
