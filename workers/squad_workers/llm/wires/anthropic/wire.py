"""One streamed request to Anthropic's Messages API."""

from squad.core.json_bytes import encode
from squad_workers.llm.claude import Claude
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.failures import model_error
from squad_workers.llm.wires.anthropic.messages import encoded_messages, encoded_tools, system_blocks
from squad_workers.llm.wires.anthropic.replies import MessageReader
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.encoding import json_body
from squad_workers.llm.wires.transport import HttpWire, Json
from squad_workers.llm.wires.via_litellm.translators import provider_parameters

_URL = "https://api.anthropic.com"
_MOST_PAUSES = 8
_SAMPLING = ("temperature", "top_p", "top_k")


class AnthropicWire(HttpWire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        base = (endpoint.url or _URL).rstrip("/").removesuffix("/v1/messages").removesuffix("/v1")
        # Later versions refuse the sampling parameters that older models take.
        headers = {"anthropic-version": "2023-06-01", "x-api-key": endpoint.key or ""}
        super().__init__(endpoint, timeout, f"{base}/v1/messages", headers)
        self._claude = Claude(endpoint.model_id)

    async def send(self, request: Request) -> Reply:
        """A reply that Anthropic paused is no answer yet. Sending it back lets the model go on."""
        paused = None
        for _ in range(_MOST_PAUSES):
            body, reader = await self.prepare(request, paused)
            reply = await self.post(request, body, reader)
            if not reader.is_paused or "tool_calls" in reply.message:
                return reply
            paused = reader
        problem = f"the model paused {_MOST_PAUSES} times without an answer (pause_turn)"
        raise model_error(self.endpoint, problem).costing(reply.tokens)

    async def prepare(self, request: Request, paused: MessageReader | None = None) -> tuple[list[bytes], MessageReader]:
        fields: Json = {"model": self.endpoint.model_id, "stream": True, **await self._parameters(request)}
        if system := system_blocks(request.messages):
            fields["system"] = system
        messages = encoded_messages(request)
        if paused and paused.content:
            messages += [b",", encode({"role": "assistant", "content": paused.content})]
        return json_body(fields, tools=encoded_tools(request), messages=messages), MessageReader(request, paused)

    async def _parameters(self, request: Request) -> Json:
        options = dict(request.model_options)
        chosen = options.pop("max_tokens", None)
        max_tokens = request.max_tokens or chosen or self._claude.max_output
        thinking = self._claude.thinking(request.effort, max_tokens)
        wanted = ["stop_sequences", *(["tool_choice"] if request.tools else [])]
        if self._claude.takes_sampling and not thinking:  # Thinking rules sampling out too.
            wanted += _SAMPLING
        given = await provider_parameters(self.endpoint, options) if options else {}
        return {"max_tokens": max_tokens, **thinking, **{name: given[name] for name in wanted if name in given}}
