"""One JSON POST, for a server that speaks OpenAI's protocol. LiteLLM has nothing to translate there."""

import asyncio
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator
from functools import cache
from urllib.parse import urlsplit

import aiohttp
import certifi

from squad.core.json_bytes import encode
from squad_workers.agent.model import Request
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import classify, model_error
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.chat_format.replies import Json

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncIterator[aiohttp.ClientSession]]] = {}


class LeanRoute:
    """Making one reads files, so do that off the event loop."""

    def __init__(self, endpoint: Endpoint, base_url: str) -> None:
        self._endpoint = endpoint
        self._url = f"{base_url.rstrip('/')}/chat/completions"
        self._headers = {"Content-Type": "application/json"}
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        parts, proxies = urlsplit(self._url), urllib.request.getproxies()
        is_direct = urllib.request.proxy_bypass(parts.hostname or "")
        self._proxy = None if is_direct else proxies.get(parts.scheme) or proxies.get("all")
        self._tls: ssl.SSLContext | bool = _trusted_authorities() if parts.scheme == "https" else True

    async def ask(self, request: Request) -> Json:
        body = {"model": self._endpoint.model_id, "messages": outgoing(request.messages, self._endpoint)}
        options = {
            name: value for name, value in (("tools", request.tools), ("max_tokens", request.max_tokens)) if value
        }
        session, data = await _session(), encode(body | options)
        try:
            async with session.post(
                self._url, data=data, headers=self._headers, proxy=self._proxy, ssl=self._tls
            ) as reply:
                content = await reply.read()
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise model_error(self._endpoint, str(error) or type(error).__name__) from None
        if reply.status >= 300:
            text = content.decode(errors="replace")
            raise model_error(self._endpoint, text, status=reply.status, headers=reply.headers)
        return self._completion(content)

    def _completion(self, content: bytes) -> Json:
        try:
            completion: Json = json.loads(content)
            choice = (completion.get("choices") or [{}])[0]
            # A gateway that has already sent its 200 can only report a failure in the body.
            error = completion.get("error") or choice.get("error") or choice.get("finish_reason") == "error"
        except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
            raise model_error(self._endpoint, f"the reply is not a chat completion: {content[:200]!r}") from None
        if error:
            text, code = json.dumps({"error": error}), error.get("code") if isinstance(error, dict) else None
            raise model_error(self._endpoint, text, failure=classify(code if isinstance(code, int) else None, text))
        return completion


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """The system's, with SSL_CERT_FILE; and certifi's, since some Pythons come with none."""
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())
    return context


async def _session() -> aiohttp.ClientSession:
    loop = asyncio.get_running_loop()
    if loop not in _sessions:
        keeper = _keep_session(loop)
        _sessions[loop] = await anext(keeper), keeper
    return _sessions[loop][0]


async def _keep_session(loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
    """A generator, because a loop that shuts down closes those. The caller sets the deadline."""
    options = {"timeout": aiohttp.ClientTimeout(), "cookie_jar": aiohttp.DummyCookieJar()}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), **options) as session:  # type: ignore[arg-type]
        try:
            yield session
        finally:
            del _sessions[loop]
