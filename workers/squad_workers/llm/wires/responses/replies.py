"""The events of the Responses API, joined into a reply that keeps its items as they came."""

from typing import Literal

from squad.core.messages import RESPONSES, Message, keeping
from squad_workers.llm.wires.base import Reply, Request, Tokens
from squad_workers.llm.wires.chat_format.messages import call_ids
from squad_workers.llm.wires.native import chat_call, chat_reply, tool_name
from squad_workers.llm.wires.responses.items import call_item, text_in
from squad_workers.llm.wires.transport import Json, ProviderError, Reader

_INCOMPLETE: dict[str, Literal["length", "filtered"]] = {"max_output_tokens": "length", "content_filter": "filtered"}
_PASSING_FAULTS = {"server_error": 500, "rate_limit_exceeded": 429}
_LASTING_FAULTS = ("invalid", "image", "policy", "mismatch")
"""Words in the codes of the other errors with which a response fails."""


class ResponseReader(Reader):
    def __init__(self, request: Request, model: str) -> None:
        self._request = request
        self._model = model
        self._items: list[Json] = []
        self._commentaries: set[int] = set()
        self._response: Json | None = None

    def take(self, event: Json) -> str | None:
        match event.get("type"):
            case "response.output_text.delta" | "response.refusal.delta":
                return None if event.get("output_index") in self._commentaries else str(event["delta"])
            case "response.output_item.added" if event["item"].get("phase") == "commentary":
                self._commentaries.add(event["output_index"])
            case "response.output_item.done":
                self._items.append(event["item"])
            case "response.completed" | "response.incomplete" | "response.failed" as kind:
                self._response = event["response"] | {"status": kind.removeprefix("response.")}
            case kind if kind == "error" or event.get("error"):
                raise _failure(event.get("error") or event)
        return None

    def take_whole(self, document: Json) -> None:
        self._response = document

    @property
    def tokens(self) -> Tokens:
        return _tokens((self._response or {}).get("usage") or {})

    def reply(self) -> Reply | None:
        if (response := self._response) is None:
            return None
        if response.get("error"):
            raise _failure(response["error"])
        items = self._items or response["output"]
        finish = _finish(response, items)
        message = reply_message(items, self._model, call_ids(self._request.messages))
        return Reply(message, self.tokens, finish)


def reply_message(items: list[Json], model: str, taken_ids: set[str]) -> Message:
    """Commentary is what a model says about its work. It may go with calls, but it is never the answer."""
    calls = []
    for item in items:
        if item["type"] == "function_call":
            calls.append(chat_call(item.get("call_id"), item["name"], item["arguments"], taken_ids))
            item |= {"call_id": call_item(calls[-1])["call_id"], "name": tool_name(item["name"])}
    messages = [item for item in items if item["type"] == "message" and (calls or item.get("phase") != "commentary")]
    while items and items[-1]["type"] == "reasoning":  # OpenAI refuses reasoning that led to nothing.
        items = items[:-1]
    text = "\n\n".join(filter(None, map(text_in, messages)))
    return keeping(chat_reply(text, calls), RESPONSES, {"model": model, "output": items})


def _finish(response: Json, items: list[Json]) -> Literal["stop", "length", "filtered"]:
    if response["status"] == "completed":
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        return "filtered" if any(part["type"] == "refusal" for part in parts) else "stop"
    reason = (response.get("incomplete_details") or {}).get("reason") or response["status"]
    if reason not in _INCOMPLETE:
        raise ProviderError(f"the model gave no answer, and stopped with {reason}")
    return _INCOMPLETE[reason]


def _failure(error: Json | str) -> ProviderError:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    is_lasting = any(word in code for word in _LASTING_FAULTS)
    return ProviderError(error, 400 if is_lasting else _PASSING_FAULTS.get(code))


def _tokens(usage: Json) -> Tokens:
    details = usage.get("input_tokens_details") or {}
    return Tokens(
        input=int(usage.get("input_tokens") or 0),
        output=int(usage.get("output_tokens") or 0),
        cache_reads=int(details.get("cached_tokens") or 0),
        cache_writes=int(details.get("cache_write_tokens") or 0),
    )
