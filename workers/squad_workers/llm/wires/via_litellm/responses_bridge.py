"""The Responses API through `acompletion`, which joins a reply's messages into one text unless it is helped."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from squad.core.messages import Message, as_chat_message
from squad_workers.llm.endpoint import Endpoint
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.chat_format.messages import call_ids, outgoing
from squad_workers.llm.wires.chat_format.replies import Json, read_reply
from squad_workers.llm.wires.native import well_formed
from squad_workers.llm.wires.responses.items import call_item, own_items, said, text_in
from squad_workers.llm.wires.responses.replies import reply_message
from squad_workers.llm.wires.responses.wire import model_of, parameters

_ITEMS = "output_items"
_OTHERS_REASONING = ("thinking_blocks", "reasoning_content")
_ORDER = "openai_responses_replay"
"""LiteLLM's record of a reply's items: their order, and each message's length and phase."""


def bridged_arguments(request: Request, endpoint: Endpoint) -> Json:
    model = model_of(endpoint)
    marked = [_marked(each, model) for each in request.messages]
    fields = parameters(request, model)
    return {
        "model": f"openai/responses/{model}",
        "messages": [part for message in outgoing(marked, endpoint) for part in _split(message)],
        "tools": [tool | {"function": tool["function"] | {"strict": False}} for tool in request.tools] or None,
        "max_tokens": fields.pop("max_output_tokens", None),
        "extra_body": fields,
    }


def _marked(message: Message, model: str) -> Message:
    """LiteLLM would make a reasoning item of Claude's thinking, and OpenAI takes only those that it gave out."""
    if items := own_items(message, model):
        return message | {_ITEMS: items}
    return {key: value for key, value in as_chat_message(message).items() if key not in _OTHERS_REASONING}


def _split(message: Message) -> Iterator[Message]:
    """One chat message for each of a reply's own, since a chat message has only one phase."""
    if _ITEMS not in message:
        yield message
        return
    calls, reasoning = iter(message.get("tool_calls") or ()), []
    for item in message[_ITEMS]:
        if item["type"] == "reasoning":
            reasoning.append(item)
        elif item["type"] == "message":
            phase = {"phase": item["phase"]} if item.get("phase") else {}
            yield {"role": "assistant", "content": text_in(item), "reasoning_items": reasoning, **phase}
            reasoning = []
        elif item["type"] == "function_call":
            yield {"role": "assistant", "content": None, "reasoning_items": reasoning, "tool_calls": [next(calls)]}
            reasoning = []


def is_commentary(chunk: Json) -> bool:
    return (chunk.get("provider_specific_fields") or {}).get("phase") == "commentary"


def bridged_reply(completion: Json, chunks: Sequence[Json], request: Request, endpoint: Endpoint) -> Reply:
    reply, raw = read_reply(completion, request), completion["choices"][0]["message"]
    holders = [raw, *(choice.get("delta") or {} for chunk in chunks for choice in chunk.get("choices") or ())]
    fields = [each.get("provider_specific_fields") or {} for each in holders]
    order: Json = next((each[_ORDER] for each in fields if each.get(_ORDER)), {})
    if not order.get("items"):
        return reply
    items, text = [], raw.get("content") or ""
    for entry in order["items"]:
        if entry["type"] == "message":
            length = sum(entry["parts"])
            items.append(said(well_formed(text[:length]), entry.get("phase")))
            text = text[length:]
        elif entry["type"] == "reasoning":
            items.append(raw["reasoning_items"][entry["index"]])
        elif entry["type"] == "function_call":
            call = raw["tool_calls"][entry["index"]]
            items.append(call_item(call) | {"arguments": call["function"]["arguments"]})
    return replace(reply, message=reply_message(items, model_of(endpoint), call_ids(request.messages)))
