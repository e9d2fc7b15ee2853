"""Anthropic's events, joined into a reply that keeps its blocks as they came."""

import json
import uuid
from collections import defaultdict
from typing import Literal

from squad.core.messages import ANTHROPIC, keeping
from squad_workers.llm.wires.anthropic.messages import reply_blocks
from squad_workers.llm.wires.base import Reply, Request, Tokens
from squad_workers.llm.wires.chat_format.messages import call_ids
from squad_workers.llm.wires.native import tool_input, well_formed
from squad_workers.llm.wires.transport import Json, ProviderError, Reader

_FINISHES: dict[str | None, Literal["stop", "length", "filtered"]] = {
    None: "stop",  # Some other servers give no reason.
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "pause_turn": "stop",  # The wire goes on from it.
    "max_tokens": "length",
    "refusal": "filtered",
}
_DELTAS = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}


class MessageReader(Reader):
    def __init__(self, request: Request, paused: "MessageReader | None" = None) -> None:
        """`paused` read the reply that this one continues."""
        self._request = request
        self._paused = paused
        self._message: Json = {}
        self._usage: Json = {}
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        self._is_whole = False
        self.content: list[Json] = []

    @property
    def is_paused(self) -> bool:
        return self._message.get("stop_reason") == "pause_turn"

    def take(self, event: Json) -> str | None:
        match event.get("type"):
            case "content_block_delta":
                if field := _DELTAS.get(event["delta"]["type"]):
                    piece: str = event["delta"][field]
                    self._pieces[event["index"], field].append(piece)
                    return piece if field == "text" else None
            case "content_block_start":
                block = self._blocks[event["index"]] = event["content_block"]
                return block.get("text") if block["type"] == "text" else None
            case "message_start":
                self._count(event["message"])
            case "message_delta":
                self._message |= event["delta"]
                self._count(event)
            case "message_stop":
                self._is_whole = True
            case _ if event.get("error"):
                raise ProviderError(event["error"])
        return None

    def take_whole(self, document: Json) -> str | None:
        if document.get("error"):
            raise ProviderError(document["error"])
        self._message, self._blocks, self._is_whole = document, dict(enumerate(document["content"])), True
        self._count(document)
        return _text(document["content"])

    def reply(self) -> Reply | None:
        if not self._is_whole:
            return None
        reason = self._message.get("stop_reason")
        if reason == "model_context_window_exceeded":
            raise ProviderError(f"the reply filled the model's window ({reason})", 413)
        if reason not in _FINISHES:
            raise ProviderError(f"the model gave no answer, and stopped with {reason}")
        calls = self._finish_blocks()
        text = _text(self.content)
        if reason == "refusal":
            details = self._message.get("stop_details") or {}
            why = ": ".join(filter(None, [details.get("category"), details.get("explanation")]))
            text = "\n\n".join(filter(None, [text, why and f"Refused ({why})"]))
        filled = {key: value for key, value in (("content", text), ("tool_calls", calls)) if value}
        message = {"role": "assistant", **(filled or {"content": ""})}
        kept = None if self.content == reply_blocks(message) else {"content": self.content}
        return Reply(keeping(message, ANTHROPIC, kept), self.tokens, _FINISHES[reason])

    def _count(self, holder: Json) -> None:
        """Later figures are totals, and replace the earlier ones."""
        self._usage |= {name: value for name, value in (holder.get("usage") or {}).items() if value}

    @property
    def tokens(self) -> Tokens:
        reads = int(self._usage.get("cache_read_input_tokens", 0))
        writes = int(self._usage.get("cache_creation_input_tokens", 0))
        fresh, output = int(self._usage.get("input_tokens", 0)), int(self._usage.get("output_tokens", 0))
        own = Tokens(fresh + reads + writes, output, reads, writes)
        return Tokens(*map(sum, zip(own, self._paused.tokens, strict=True))) if self._paused else own

    def _finish_blocks(self) -> list[Json]:
        """Fills `content`, and returns its calls in the chat format."""
        for (index, field), pieces in self._pieces.items():
            self._blocks[index][field] = (self._blocks[index].get(field) or "") + "".join(pieces)
        calls, taken = [], call_ids(self._request.messages)
        self.content = list(self._paused.content) if self._paused else []
        for block in self._blocks.values():
            if "input" in block or block["type"] == "tool_use":
                arguments = block.pop("partial_json", "") or json.dumps(block.get("input") or {}, ensure_ascii=False)
                block["input"] = tool_input(arguments)
            if block["type"] == "tool_use":
                if not block.get("id") or block["id"] in taken:
                    block["id"] = f"call_{uuid.uuid4().hex[:24]}"
                taken.add(block["id"])
                function = {"name": block["name"], "arguments": well_formed(arguments)}
                calls.append({"id": block["id"], "type": "function", "function": function})
            if block["type"] == "text":
                block["text"] = well_formed(block["text"])
            if _can_go_back(block):
                self.content.append(block)
        return calls


def _can_go_back(block: Json) -> bool:
    """Anthropic refuses blank text, and thinking that was cut off before its signature."""
    needed = {"text": "text", "thinking": "signature"}.get(block["type"])
    return not needed or bool((block.get(needed) or "").strip())


def _text(blocks: list[Json]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")
