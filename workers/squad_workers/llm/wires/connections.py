"""The connections that all wires of an event loop share."""

import asyncio
import socket
import ssl
import urllib.request
from collections.abc import AsyncIterator
from functools import cache
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import certifi

# Routers forget a connection that is idle for a few minutes. TCP_KEEPALIVE is macOS's name for TCP_KEEPIDLE.
_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncIterator[aiohttp.ClientSession]]] = {}


def connection_options(url: str) -> dict[str, Any]:
    """The proxy and the certificates for requests to `url`. Blocks."""
    parts, proxies = urlsplit(url), urllib.request.getproxies()
    is_direct = urllib.request.proxy_bypass(parts.hostname or "")
    return {
        "proxy": None if is_direct else proxies.get(parts.scheme) or proxies.get("all"),
        "ssl": _trusted_authorities() if parts.scheme == "https" else True,
        # aiohttp would take a key in a header such as x-api-key along to another host.
        "allow_redirects": False,
    }


async def shared_session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        keeper = _keep_session(loop)
        _sessions[loop] = await anext(keeper), keeper
    return _sessions[loop][0]


async def _keep_session(loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
    """A generator, because a loop that shuts down closes those."""
    connector = aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive)
    async with aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar()) as session:
        try:
            yield session
        finally:
            del _sessions[loop]


def _kept_alive(address: aiohttp.AddrInfoType) -> socket.socket:
    made = socket.socket(*address[:3])
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for name, value in _KEEP_ALIVE.items():
        if hasattr(socket, name):
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return made


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """The system's, with SSL_CERT_FILE; and certifi's, since some Pythons come with none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context
