"""The scripted model's server."""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import Self

from aiohttp import web

from squad.testing import wire
from squad.testing.answers import Cut, Fault, Script, play
from squad.testing.background import BackgroundServer
from squad.testing.request import Refusal, Request
from squad.testing.transcript import find_flaw


class ScriptedModel:
    """An OpenAI-compatible server on loopback that answers from a script, for the length of a `with` block.

    A function script runs on the server's event loop, so it must not block: use a `Gate`, or `await`.
    """

    name = "openai/scripted"

    def __init__(self, script: Script = (), *, window: int | None = None) -> None:
        self.script = script
        self.window = window
        """Requests of more tokens than this get OpenAI's context-overflow error."""
        self.requests: list[Request] = []
        self.refused: list[Refusal] = []
        self._changed = threading.Condition()
        self._server: BackgroundServer | None = None

    def __enter__(self) -> Self:
        self._server = BackgroundServer(self._handle)
        return self

    def __exit__(self, *exception: object) -> None:
        server, self._server = self._server, None
        if server:
            server.close()

    @property
    def url(self) -> str:
        if self._server is None:
            raise RuntimeError("The server is not running. Use it in a `with` block.")
        return f"{self._server.url}/v1"

    @property
    def environment(self) -> dict[str, str]:
        """The variables that send every session to this server."""
        return {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": "sk-scripted-model-key", "SQUAD_MODEL": self.name}

    def wait_for(self, matches: Callable[[Request], object], timeout: float = 30) -> Request:
        """The first request, past or future, that matches. It also wakes when a request is aborted."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while (found := next(filter(matches, self.requests), None)) is None:
                if not self._changed.wait(deadline - time.monotonic()):
                    raise TimeoutError(f"None of {len(self.requests)} request(s) matched within {timeout:g} s.")
        return found

    async def _handle(self, http: web.Request) -> web.StreamResponse:
        if http.method != "POST" or not http.path.endswith("/chat/completions"):
            return wire.error_response(Fault(404, "The scripted model serves only POST /v1/chat/completions."))
        try:
            request = Request({**await http.json()}, http.headers)
            flaw = find_flaw(request.body.get("messages"))
        except (ValueError, TypeError, AttributeError):
            return wire.error_response(Fault(400, "The body is not a chat completion request in JSON."))
        with self._changed:
            self.requests.append(request)
            if flaw:
                self.refused.append(Refusal(request, flaw))
            self._changed.notify_all()
        if flaw:
            return wire.error_response(Fault(400, f"Invalid transcript: {flaw}"))
        if self.window is not None and (tokens := wire.prompt_tokens(request)) > self.window:
            return wire.overflow_response(self.window, tokens)
        return await self._answer(http, request)

    async def _answer(self, http: web.Request, request: Request) -> web.StreamResponse:
        try:
            answer = await play(self.script, request)
            if not isinstance(answer, Cut):
                return (
                    wire.error_response(answer) if isinstance(answer, Fault) else wire.reply_response(request, answer)
                )
        except asyncio.CancelledError:
            with self._changed:
                request.aborted = self._server is not None
                self._changed.notify_all()
            raise
        except BaseException as error:  # pytest.fail raises no Exception.
            return wire.error_response(Fault(400, f"The script raised {type(error).__name__}: {error}"))
        return await wire.cut_response(http, request, answer)
