"""The HTTP call and the reading of its stream, for every provider that squad talks to itself.

A provider supplies two things: an `HttpWire` that writes the body, and a `Reader` that makes a reply of the events.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

import aiohttp

from squad.core.json_bytes import decode
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import classify, model_error
from squad_workers.llm.wires.base import Reply, Request, Tokens, Wire
from squad_workers.llm.wires.connections import connection_options, shared_session
from squad_workers.llm.wires.event_stream import EventStream
from squad_workers.llm.wires.upload import Upload

Json = dict[str, Any]

LEAST_SILENCE_SECONDS = 300.0
"""A stream may be silent for half of the call's deadline, and at least this long: a model may think without a word."""


class ProviderError(Exception):
    """An error that came after a 200. `status` is the one that the provider gives the same error before a 200."""

    def __init__(self, error: Any, status: int | None = None) -> None:
        super().__init__(json.dumps({"error": error}))
        self.status = status


class Reader(ABC):
    """Reads one reply. It may take shapes on trust: the transport reports a `KeyError` and the like as a bad reply."""

    @abstractmethod
    def take(self, event: Json) -> str | None:
        """Returns what the event adds to the answer's text. Raises `ProviderError` if it reports one."""

    def take_whole(self, document: Json) -> str | None:
        """The same for a reply that is one JSON document. Asked for a stream, a server may still send that."""
        return self.take(document)

    @property
    def tokens(self) -> Tokens:
        """What the provider has counted so far."""
        return Tokens()

    @abstractmethod
    def reply(self) -> Reply | None:
        """None if the events ended before the reply did."""


class HttpWire(Wire):
    def __init__(self, endpoint: Endpoint, timeout: float, url: str, headers: Mapping[str, str]) -> None:
        super().__init__(endpoint, timeout)
        self._url = url
        self._options = connection_options(url)
        self._options["headers"] = {"Content-Type": "application/json", **headers}
        self._silence = max(timeout / 2, LEAST_SILENCE_SECONDS)

    @abstractmethod
    async def prepare(self, request: Request) -> tuple[list[bytes], Reader]:
        """The pieces of the body, which `encoding.py` helps to write, and the reader of its reply."""

    def streams(self, request: Request) -> bool:
        """Whether the body asks for a stream. Only then does silence mean that something is wrong."""
        return True

    async def send(self, request: Request) -> Reply:
        return await self.post(request, *await self.prepare(request))

    async def post(self, request: Request, body: list[bytes], reader: Reader) -> Reply:
        session = await shared_session()
        limit = aiohttp.ClientTimeout(sock_read=self._silence if self.streams(request) else None)
        try:
            async with session.post(self._url, data=Upload(body), timeout=limit, **self._options) as response:
                if response.status >= 300:
                    text = (await response.read()).decode(errors="replace")
                    raise model_error(self.endpoint, text, status=response.status, headers=response.headers)
                return await self._read(response, reader, request.on_text)
        except aiohttp.SocketTimeoutError:
            raise model_error(self.endpoint, f"it sent nothing for {self._silence:g} s") from None
        except (aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError):
            raise model_error(self.endpoint, "the connection closed before the answer ended") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise model_error(self.endpoint, str(error) or type(error).__name__) from None

    async def _read(
        self, response: aiohttp.ClientResponse, reader: Reader, on_text: Callable[[str], None] | None
    ) -> Reply:
        stream, data, tokens = EventStream(), b"", Tokens()
        try:
            while True:
                block = await response.content.readany()
                for data in stream.feed(block):
                    take = reader.take_whole if stream.is_document else reader.take
                    if data != b"[DONE]" and (text := take(decode(data))) and on_text:
                        on_text(text)
                if not block:
                    break
            tokens = reader.tokens  # Before the end, they may fall short of the bill.
            reply = reader.reply()
        except ProviderError as error:
            failure = classify(error.status, str(error))
            raise model_error(self.endpoint, str(error), failure=failure).costing(tokens) from None
        except (AttributeError, LookupError, OverflowError, RecursionError, TypeError, ValueError):
            start = data[:200].decode(errors="replace")
            raise model_error(self.endpoint, f"the reply is not a chat completion: {start}") from None
        if reply is None:
            raise model_error(self.endpoint, "the stream ended before the answer did")
        return reply
