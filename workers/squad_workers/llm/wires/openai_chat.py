"""Chat completions, for a server that speaks OpenAI's protocol. LiteLLM has nothing to translate there."""

from squad.core.json_bytes import encode
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.chat_format.chunks import join_chunks, text_of
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.chat_format.parameters import chat_parameters
from squad_workers.llm.wires.chat_format.replies import read_reply
from squad_workers.llm.wires.transport import HttpWire, Json, ProviderError, Reader


class OpenAIChatWire(HttpWire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        assert endpoint.plain_url, "only such an endpoint gets this wire"
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        super().__init__(endpoint, timeout, f"{endpoint.plain_url.rstrip('/')}/chat/completions", headers)

    def streams(self, request: Request) -> bool:
        return request.on_text is not None

    async def prepare(self, request: Request) -> tuple[bytes, Reader]:
        body: Json = {"model": self.endpoint.model_id, "messages": outgoing(request.messages, self.endpoint)}
        body |= {name: value for name, value in (("tools", request.tools), ("max_tokens", request.max_tokens)) if value}
        body |= chat_parameters(request, self.endpoint)
        if self.streams(request):
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        return encode(body), _ChatReader(request)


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
