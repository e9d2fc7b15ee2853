"""One request through LiteLLM: for every provider with a protocol of its own."""

import copy
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from squad_workers.llm.failures import model_error
from squad_workers.llm.wires.base import Reply, Request, Wire
from squad_workers.llm.wires.chat_format.chunks import join_chunks, text_of
from squad_workers.llm.wires.chat_format.messages import outgoing
from squad_workers.llm.wires.chat_format.parameters import chat_parameters
from squad_workers.llm.wires.chat_format.replies import Json, read_reply, reading
from squad_workers.llm.wires.gemini.replies import finish_of
from squad_workers.llm.wires.transport import ProviderError
from squad_workers.llm.wires.via_litellm.exceptions import translate
from squad_workers.llm.wires.via_litellm.preload import loaded
from squad_workers.llm.wires.via_litellm.responses_bridge import bridged_arguments, bridged_reply, is_commentary


class LiteLLMWire(Wire):
    async def ready(self) -> None:
        await loaded()

    async def send(self, request: Request) -> Reply:
        import litellm

        if self.endpoint.provider == "ollama_chat":
            # LiteLLM asks Ollama about any model that its map lacks, with a blocking request on the loop.
            litellm.model_cost.setdefault(self.endpoint.name, {"litellm_provider": "ollama_chat", "mode": "chat"})
        arguments = self._arguments(request)
        with self._translating():
            if self.endpoint.takes_responses:
                arguments |= _own_copy(bridged_arguments(request, self.endpoint))
            else:
                arguments |= self._tuning(request)
            response: Any = await litellm.acompletion(**arguments)
        with reading(self.endpoint):
            chunks = await self._read_stream(response, request) if arguments.get("stream") else []
            completion = self._joined(chunks, response) if arguments.get("stream") else _plain(response)
            if self.endpoint.takes_responses:
                return bridged_reply(completion, chunks, request, self.endpoint)
            self._restore_geminis_reason(completion, chunks, request)
            return read_reply(completion, request)

    def _arguments(self, request: Request) -> Json:
        endpoint = self.endpoint
        provider = "openai" if endpoint.provider == "cline" else endpoint.provider
        arguments: Json = {
            "model": f"{provider}/{endpoint.model_id}",
            "messages": _own_copy(outgoing(request.messages, endpoint)),
            "tools": _own_copy(list(request.tools)) or None,
            "max_tokens": request.max_tokens,
            "api_base": endpoint.url,
            # OpenAI's client insists on a key, even for a server that has none.
            "api_key": endpoint.key or ("none" if provider == "openai" else None),
            # Later than our own deadline, so that ours is the one that is reported.
            "timeout": self.timeout + 5,
            "max_retries": 0,
        }
        if request.on_text or endpoint.must_stream:
            arguments |= {"stream": True, "stream_options": {"include_usage": True}}
        return {key: value for key, value in arguments.items() if value is not None}

    def _tuning(self, request: Request) -> Json:
        import litellm

        endpoint = self.endpoint
        if endpoint.plain_url or endpoint.is_gateway:
            # LiteLLM would judge these by what OpenAI takes, and this server may take more.
            parameters = chat_parameters(request, endpoint)
            # With an effort it would also turn to the Responses API, which this server may lack.
            stay = {"_skip_responses_api_bridge": True} if endpoint.is_openais_reasoning_model else {}
            return {"extra_body": copy.deepcopy(parameters), **stay} if parameters else {}
        supported = request.effort and litellm.get_supported_openai_params(endpoint.model_id, endpoint.provider)
        effort = {"reasoning_effort": request.effort} if "reasoning_effort" in (supported or ()) else {}
        if effort and request.max_tokens and "claude" in endpoint.model_id:
            # An older Claude thinks within a number of tokens, and refuses one that the output limit cannot hold.
            translated = litellm.get_optional_params(
                endpoint.model_id, custom_llm_provider=endpoint.provider, reasoning_effort=request.effort
            )
            if (translated.get("thinking") or {}).get("budget_tokens", 0) >= request.max_tokens:
                effort = {}
        return copy.deepcopy(dict(request.model_options)) | effort

    async def _read_stream(self, stream: Any, request: Request) -> list[Json]:
        chunks: list[Json] = []
        try:
            while True:
                with self._translating():
                    chunk = await anext(stream, None)
                if chunk is None:
                    break
                chunks.append(_plain(chunk))
                if request.on_text and (text := text_of(chunks[-1])) and not is_commentary(chunks[-1]):
                    request.on_text(text)
        finally:
            await stream.aclose()
        # For most providers, LiteLLM makes up a "stop" when the stream just ends.
        if not (
            stream.received_finish_reason or stream.intermittent_finish_reason or stream.received_any_finish_reason
        ):
            raise model_error(self.endpoint, "the stream ended before the answer did")
        return chunks

    def _joined(self, chunks: list[Json], stream: Any) -> Json:
        completion = join_chunks(chunks)
        # LiteLLM's closing chunk holds its own estimate of the cost; a gateway's figures are in what it received.
        if self.endpoint.is_gateway:
            reported = [_plain(each.usage) for each in stream.chunks if getattr(each, "usage", None)]
            completion["usage"] = reported[-1] if reported else {**(completion["usage"] or {}), "cost": None}
        return completion

    def _restore_geminis_reason(self, completion: Json, chunks: list[Json], request: Request) -> None:
        """LiteLLM calls a reply that ended with MALFORMED_FUNCTION_CALL, and the like, a normal stop."""
        choices = [choice for each in (completion, *chunks) for choice in each.get("choices") or ()]
        reasons = [(choice.get("provider_specific_fields") or {}).get("native_finish_reason") for choice in choices]
        if "gemini" not in self.endpoint.name or not (reason := next(filter(None, reasons), "")).isupper():
            return
        try:
            choices[0]["finish_reason"] = finish_of(reason).replace("filtered", "content_filter")
        except ProviderError as error:
            raise model_error(self.endpoint, str(error)).costing(read_reply(completion, request).tokens) from None

    @contextmanager
    def _translating(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # The original may quote a key, so it stays out of tracebacks.
            raise translate(error, self.endpoint) from None


def _own_copy(value: Json | list[Json]) -> Any:
    """LiteLLM changes what it is given. This is several times quicker than `deepcopy`."""
    return pickle.loads(pickle.dumps(value))


def _plain(value: Any) -> Json:
    return dict(value.model_dump(exclude_none=True, warnings=False))
