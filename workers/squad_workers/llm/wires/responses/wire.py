"""One streamed request to OpenAI's Responses API."""

import hashlib
from collections.abc import Sequence

from squad.core.json_bytes import encode
from squad.core.messages import Message
from squad_workers.agent.prompt import SITUATION
from squad_workers.llm.efforts import nearest_effort
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.facts import lacks_reasoning, map_entry
from squad_workers.llm.wires.base import Request
from squad_workers.llm.wires.encoding import json_body, separated, translated
from squad_workers.llm.wires.refused_signatures import SigningWire, refused_replies
from squad_workers.llm.wires.responses.items import items_of
from squad_workers.llm.wires.responses.replies import ResponseReader
from squad_workers.llm.wires.transport import Json

_URL = "https://api.openai.com/v1"
_LEAST_OUTPUT = 16
_SAMPLING = ("temperature", "top_p")


class ResponsesWire(SigningWire):
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        headers = {"Authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        super().__init__(endpoint, timeout, f"{(endpoint.url or _URL).rstrip('/')}/responses", headers)
        self._model = model_of(endpoint)

    async def prepare(self, request: Request) -> tuple[list[bytes], ResponseReader]:
        fields: Json = {"model": self._model, "stream": True, **parameters(request, self._model)}
        messages, refused = request.messages, refused_replies(request)
        if messages[0]["role"] == "system":
            fields["instructions"], messages = messages[0]["content"], messages[1:]

        def encoded(message: Message, _: Sequence[bytes]) -> bytes:
            return encode(items_of(message, None if message in refused else self._model))[1:-1]

        tools = translated(request, "responses tools", request.tools, _tool)
        items = translated(request, "responses items", messages, encoded, (self._model, refused))
        return json_body(fields, tools=separated(tools), input=separated(items)), ResponseReader(request, self._model)


def model_of(endpoint: Endpoint) -> str:
    return endpoint.model_id.removeprefix("responses/")


def parameters(request: Request, model: str) -> Json:
    """Without the options that this API, or this model, does not take."""
    name, options = f"openai/{model}", request.model_options
    # The transcript is in squad's store. OpenAI would otherwise keep each reply for a month.
    fields: Json = {"store": False, "prompt_cache_key": _cache_key(request)}
    if reasons := not lacks_reasoning(name):
        fields["include"] = ["reasoning.encrypted_content"]
    if effort := nearest_effort(name, request.effort):
        fields["reasoning"] = {"effort": effort}
    if limit := request.max_tokens or options.get("max_tokens"):
        fields["max_output_tokens"] = max(limit, _LEAST_OUTPUT)
    if "verbosity" in options:
        fields["text"] = {"verbosity": options["verbosity"]}
    samples = not reasons or (effort or map_entry(name).get("default_reasoning_effort")) == "none"
    taken = ("parallel_tool_calls", *(_SAMPLING if samples else ()))
    return fields | {key: options[key] for key in taken if key in options}


def _cache_key(request: Request) -> str:
    """The same for sibling sessions, so that their requests reach a machine that has read their common prompt."""
    first = request.messages[0]
    shared = first["content"].partition(SITUATION)[0] if first["role"] == "system" else ""
    return hashlib.sha256(encode(shared)).hexdigest()[:32]


def _tool(tool: Json, _: Sequence[bytes]) -> bytes:
    # Left out, `strict` may make every optional argument required.
    return encode({"type": "function", "parameters": None, **tool["function"], "strict": False})
