"""One streamed request to Gemini's generateContent API."""

import re
from collections.abc import Sequence

from squad.core.json_bytes import encode
from squad_workers.llm.efforts import nearest_effort
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.chat_format.tool_media import with_media_after_results
from squad_workers.llm.wires.encoding import json_body, separated, translated
from squad_workers.llm.wires.gemini.contents import encoded_contents
from squad_workers.llm.wires.gemini.replies import CandidateReader
from squad_workers.llm.wires.refused_signatures import SigningWire
from squad_workers.llm.wires.transport import Json, Reader

_URL = "https://generativelanguage.googleapis.com/v1beta"
_BEFORE_3 = re.compile(r"gemini-([12]\b|exp)|gemma|learnlm")
_BUDGETS = {"minimal": 512, "low": 1024, "medium": 8192, "high": 24576}
_MOST_CONTINUATIONS = 8
_OPTIONS = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "stop": "stopSequences",
    "presence_penalty": "presencePenalty",
    "frequency_penalty": "frequencyPenalty",
    "max_tokens": "maxOutputTokens",
}


class GeminiWire(SigningWire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        url = f"{(endpoint.url or _URL).rstrip('/')}/models/{endpoint.model_id}:streamGenerateContent?alt=sse"
        super().__init__(endpoint, timeout, url, {"x-goog-api-key": endpoint.key or ""})
        self._is_before_3 = bool(_BEFORE_3.match(endpoint.model_id))

    async def prepare(self, request: Request) -> tuple[list[bytes], CandidateReader]:
        return self._body(request), CandidateReader(request, self.endpoint.model_id)

    async def post(self, request: Request, body: list[bytes], reader: Reader) -> Reply:
        """Gemini may hand over a long reply in stretches. One that is unfinished after the last counts as cut off."""
        assert isinstance(reader, CandidateReader)
        reply = await super().post(request, body, reader)
        for _ in range(_MOST_CONTINUATIONS):
            if not reader.continuation or (request.max_tokens and reply.tokens.output >= request.max_tokens):
                break
            body = self._body(request, continuationToken=reader.continuation)
            reader = CandidateReader(request, self.endpoint.model_id, reader)
            reply = await super().post(request, body, reader)
        return reply

    def _body(self, request: Request, **more: str) -> list[bytes]:
        fields: Json = {"generationConfig": self._config(request), **more}
        messages = request.messages
        if messages[0]["role"] == "system":
            fields["systemInstruction"], messages = {"parts": [{"text": messages[0]["content"]}]}, messages[1:]
        if self._is_before_3:
            messages = with_media_after_results(messages)
        contents = encoded_contents(request, messages, self.endpoint.model_id, needs_signatures=not self._is_before_3)
        functions = translated(request, "gemini tools", request.tools, _function)
        tools = json_body({}, functionDeclarations=separated(functions)) if functions else []
        return json_body(fields, tools=tools, contents=contents)

    def _config(self, request: Request) -> Json:
        config = {own: request.model_options[name] for name, own in _OPTIONS.items() if name in request.model_options}
        if request.max_tokens:
            config["maxOutputTokens"] = request.max_tokens
        if thinking := self._thinking(request.effort):
            config["thinkingConfig"] = thinking
        return config

    def _thinking(self, wanted: str | None) -> Json | None:
        model, effort = self.endpoint.model_id, nearest_effort(self.endpoint.name, wanted)
        if effort and not self._is_before_3:
            return {"thinkingLevel": effort}
        if effort and model.startswith("gemini-2.5"):
            # Only Flash can stop thinking.
            return {"thinkingBudget": 0 if wanted == "none" and "flash" in model else _BUDGETS[effort]}
        return None


def _function(tool: Json, _: Sequence[bytes]) -> bytes:
    """`parameters` would take only a subset of JSON Schema."""
    function = tool["function"]
    names = {"name": "name", "description": "description", "parameters": "parametersJsonSchema"}
    return encode({own: function[name] for name, own in names.items() if function.get(name)})
