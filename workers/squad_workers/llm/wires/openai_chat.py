"""One JSON POST, for a server that speaks OpenAI's protocol. LiteLLM has nothing to translate there."""

import asyncio
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable
from functools import cache
from urllib.parse import urlsplit

import aiohttp
import certifi

from squad.core.json_bytes import encode
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import classify, model_error
from squad_workers.llm.wires.base import Reply, Request, Wire
from squad_workers.llm.wires.chat_format.chunks import join_chunks, text_of
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.chat_format.replies import Json, read_reply, reading
from squad_workers.llm.wires.event_stream import event_data

_sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, AsyncIterator[aiohttp.ClientSession]]] = {}


class OpenAIChatWire(Wire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        super().__init__(endpoint, timeout)
        assert endpoint.plain_url, "only such an endpoint gets this wire"
        self._url = f"{endpoint.plain_url.rstrip('/')}/chat/completions"
        self._headers = {"Content-Type": "application/json"}
        if endpoint.key:
            self._headers["Authorization"] = f"Bearer {endpoint.key}"
        parts, proxies = urlsplit(self._url), urllib.request.getproxies()
        is_direct = urllib.request.proxy_bypass(parts.hostname or "")
        self._proxy = None if is_direct else proxies.get(parts.scheme) or proxies.get("all")
        self._tls: ssl.SSLContext | bool = _trusted_authorities() if parts.scheme == "https" else True

    async def send(self, request: Request) -> Reply:
        session, data = await _session(), encode(self._body(request))
        try:
            async with session.post(
                self._url, data=data, headers=self._headers, proxy=self._proxy, ssl=self._tls
            ) as response:
                if response.status >= 300:
                    text = (await response.read()).decode(errors="replace")
                    raise model_error(self.endpoint, text, status=response.status, headers=response.headers)
                with reading(self.endpoint):
                    return read_reply(await self._completion(response, request.on_text), request)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise model_error(self.endpoint, str(error) or type(error).__name__) from None

    def _body(self, request: Request) -> Json:
        body: Json = {"model": self.endpoint.model_id, "messages": outgoing(request.messages, self.endpoint)}
        body |= {name: value for name, value in (("tools", request.tools), ("max_tokens", request.max_tokens)) if value}
        return body | {"stream": True, "stream_options": {"include_usage": True}} if request.on_text else body

    async def _completion(self, response: aiohttp.ClientResponse, on_text: Callable[[str], None] | None) -> Json:
        # Asked for a stream, a server may still send an error, or its whole answer, as one document.
        if not on_text or response.content_type == "application/json":
            return self._parse(await response.read())
        chunks: list[Json] = []
        async for data in event_data(response.content.iter_any()):
            if data != b"[DONE]":
                chunks.append(self._parse(data))
                if text := text_of(chunks[-1]):
                    on_text(text)
        completion = join_chunks(chunks)
        if not completion["choices"][0]["finish_reason"]:
            raise model_error(self.endpoint, "the stream ended before the answer did")
        return completion

    def _parse(self, content: bytes) -> Json:
        """A completion, or one chunk of it."""
        try:
            parsed: Json = json.loads(content)
            choice = (parsed.get("choices") or [{}])[0]
            # A gateway that has already sent its 200 can only report a failure in the body.
            error = parsed.get("error") or choice.get("error") or choice.get("finish_reason") == "error"
        except (ValueError, AttributeError, LookupError, TypeError, RecursionError):
            raise model_error(self.endpoint, f"the reply is not a chat completion: {content[:200]!r}") from None
        if error:
            text, code = json.dumps({"error": error}), error.get("code") if isinstance(error, dict) else None
            raise model_error(self.endpoint, text, failure=classify(code if isinstance(code, int) else None, text))
        return parsed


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
