"""Chat completions, for a server that speaks OpenAI's protocol. LiteLLM has nothing to translate there."""

from collections.abc import Sequence
from itertools import pairwise
from urllib.parse import urlsplit

from squad.core.json_bytes import encode
from squad.core.messages import Message
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.chat_format.chunks import join_chunks, text_of
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.chat_format.parameters import chat_parameters
from squad_workers.llm.wires.chat_format.replies import read_reply
from squad_workers.llm.wires.encoding import json_body, separated, translated
from squad_workers.llm.wires.transport import HttpWire, Json, ProviderError, Reader

_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")


class OpenAIChatWire(HttpWire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        assert endpoint.plain_url, "only such an endpoint gets this wire"
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        super().__init__(endpoint, timeout, f"{endpoint.plain_url.rstrip('/')}/chat/completions", headers)
        self._is_local = urlsplit(endpoint.plain_url).hostname in _THIS_MACHINE

    def streams(self, request: Request) -> bool:
        """No router drops a quiet local connection, and some local servers cannot stream a tool call."""
        return request.on_text is not None or not self._is_local

    async def prepare(self, request: Request) -> tuple[list[bytes], Reader]:
        body: Json = {"model": self.endpoint.model_id}
        if request.max_tokens:
            body["max_tokens"] = request.max_tokens
        body |= chat_parameters(request, self.endpoint)
        if "max_tokens" in body and self.endpoint.is_openais_reasoning_model:
            body["max_completion_tokens"] = body.pop("max_tokens")
        if self.streams(request):
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        tools: Sequence[bytes] = translated(request, "chat tools", request.tools, lambda tool, _: encode(tool))
        messages = separated(self._encoded_steps(request))
        return json_body(body, messages=messages, tools=separated(tools)), _ChatReader(request)

    def _encoded_steps(self, request: Request) -> list[bytes]:
        messages = request.messages
        starts = [index for index, message in enumerate(messages) if not index or message["role"] == "assistant"]
        steps = [messages[start:end] for start, end in pairwise([*starts, len(messages)])]
        encoded = list(translated(request, "chat steps", steps, self._encoded, basis=self.endpoint))
        if self.endpoint.needs_cache_marks:
            # The system prompt and task, the previous request's end, and this one's.
            for index in {0, max(len(steps) - 2, 0), len(steps) - 1}:
                encoded[index] = encode(outgoing(steps[index], self.endpoint))[1:-1]
        return encoded

    def _encoded(self, step: Sequence[Message], _: Sequence[bytes]) -> bytes:
        return encode(outgoing(step, self.endpoint, marks=False))[1:-1]


class _ChatReader(Reader):
    def __init__(self, request: Request) -> None:
        self._request = request
        self._chunks: list[Json] = []
        self._whole: Json | None = None

    def take(self, event: Json) -> str:
        self._chunks.append(_checked(event))
        return text_of(event) if self._request.on_text else ""

    def take_whole(self, document: Json) -> None:
        self._whole = _checked(document)

    def reply(self) -> Reply | None:
        if self._whole is not None:
            return read_reply(self._whole, self._request)
        completion = join_chunks(self._chunks)
        return read_reply(completion, self._request) if completion["choices"][0]["finish_reason"] else None


def _checked(completion: Json) -> Json:
    """A gateway that has already sent its 200 can only report a failure in the body."""
    choice = (completion.get("choices") or [{}])[0]
    if error := completion.get("error") or choice.get("error") or choice.get("finish_reason") == "error":
        code = str(error.get("code")) if isinstance(error, dict) else ""
        raise ProviderError(error, int(code) if code.isdecimal() else None)
    return completion
