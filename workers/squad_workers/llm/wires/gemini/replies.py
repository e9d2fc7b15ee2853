"""Gemini's events, joined into a reply that keeps its parts as they came."""

import json
from itertools import groupby
from typing import Literal

from squad.core.messages import GEMINI, keeping
from squad_workers.llm.wires.base import Reply, Request, Tokens
from squad_workers.llm.wires.chat_format.messages import call_ids
from squad_workers.llm.wires.native import chat_call, chat_reply, tool_input, tool_name, well_formed
from squad_workers.llm.wires.transport import Json, ProviderError, Reader

_BLOCKED = ("SAFETY", "RECITATION", "PROHIBITED_CONTENT", "BLOCKLIST", "SPII", "LANGUAGE", "ESCALATION")
_UNFINISHED = (None, "FINISH_REASON_UNSPECIFIED")


def finish_of(reason: str) -> Literal["stop", "length", "filtered"]:
    """Any other reason, such as MALFORMED_FUNCTION_CALL, raises: whatever text came before it is no answer."""
    if reason == "STOP":
        return "stop"
    if reason in ("MAX_TOKENS", "CONTINUATION"):
        return "length"
    if reason.removeprefix("IMAGE_") in _BLOCKED:
        return "filtered"
    raise ProviderError(f"the model gave no answer, and stopped with {reason}")


class CandidateReader(Reader):
    def __init__(self, request: Request, model: str, paused: "CandidateReader | None" = None) -> None:
        """`paused` read the reply that this one continues."""
        self._request = request
        self._model = model
        self._parts: list[Json] = list(paused._parts) if paused else []
        self._earlier = paused.tokens if paused else Tokens()
        self._usage: Json = {}
        self._reason: str | None = None
        self.continuation: str | None = None
        """The token with which to ask for the rest."""

    def take(self, event: Json) -> str | None:
        if error := event.get("error"):
            raise ProviderError(error)
        self._usage |= event.get("usageMetadata") or {}
        if not event.get("candidates"):
            if (event.get("promptFeedback") or {}).get("blockReason"):
                self._reason = "SAFETY"
            return None
        candidate = event["candidates"][0]
        if candidate.get("finishReason") not in _UNFINISHED:
            self._reason = candidate["finishReason"]
            self.continuation = candidate.get("continuationToken") if self._reason == "CONTINUATION" else None
        parts = (candidate.get("content") or {}).get("parts") or []
        self._parts += parts
        return _text(parts)

    @property
    def tokens(self) -> Tokens:
        def count(*names: str) -> int:
            return sum(int(self._usage.get(f"{name}TokenCount") or 0) for name in names)

        own = Tokens(count("prompt"), count("candidates", "thoughts"), count("cachedContent"))
        return Tokens(*map(sum, zip(own, self._earlier, strict=True)))

    def reply(self) -> Reply | None:
        if self._reason is None:
            return None
        finish, parts = finish_of(self._reason), _joined(self._parts)
        calls, taken = [], call_ids(self._request.messages)
        for part in parts:
            if call := part.get("functionCall"):
                arguments = json.dumps(call.get("args") or {}, ensure_ascii=False)
                calls.append(chat_call(call.get("id"), call.get("name"), arguments, taken))
                part["functionCall"] = call | {"name": tool_name(call.get("name")), "args": tool_input(arguments)}
        kept = {"model": self._model, "parts": parts} if not all(map(_is_plain, parts)) else None
        return Reply(keeping(chat_reply(_text(parts), calls), GEMINI, kept), self.tokens, finish)


def _text(parts: list[Json]) -> str:
    return "".join(part.get("text") or "" for part in parts if not part.get("thought"))


def _is_plain(part: Json) -> bool:
    return part.keys() <= {"text"}


def _joined(parts: list[Json]) -> list[Json]:
    """The pieces of a text become one part. A part with anything more, such as a signature, stays as it is."""
    joined: list[Json] = []
    for is_plain, run in groupby(parts, _is_plain):
        if not is_plain:
            joined += map(dict, run)
        elif text := _text(list(run)):
            joined.append({"text": well_formed(text)})
    return joined
