"""Messages in the JSON of the GenAI conventions, for an operator who asked for content."""

import json
from collections.abc import Sequence
from typing import Any

from squad.core.messages import Message
from squad.store.spans import EndedTurn
from squad_workers.agent.transcript import calls_of

# Each model call repeats the history, so uncut spans would grow with the square of a session's length.
_TEXT_CHARACTERS, _HISTORY_CHARACTERS = 16_000, 64_000


def text(value: str) -> str:
    """Protobuf refuses half of a surrogate pair, which a model can write."""
    cut = value if len(value) <= _TEXT_CHARACTERS else f"{value[:_TEXT_CHARACTERS]}…"
    return cut.encode(errors="replace").decode()


def of_request(messages: Sequence[Message]) -> dict[str, str]:
    latest: list[str] = []
    room = _HISTORY_CHARACTERS
    for message in reversed(messages):
        if room <= 0 or message["role"] == "system":
            break
        latest.append(_json({"role": message["role"], "parts": _parts(message)}))
        room -= len(latest[-1])
    system = [part for message in messages[:1] if message["role"] == "system" for part in _parts(message)]
    return {"gen_ai.system_instructions": _json(system), "gen_ai.input.messages": f"[{', '.join(reversed(latest))}]"}


def of_reply(message: Message, finish_reason: str) -> dict[str, str]:
    reply = {"role": "assistant", "parts": _parts(message), "finish_reason": finish_reason}
    return {"gen_ai.output.messages": _json([reply])}


def of_turn(turn: EndedTurn) -> dict[str, str]:
    """Also under OpenInference's two names, without which Phoenix's list of traces shows neither text."""
    attributes: dict[str, str] = {}
    if turn.input:
        message = {"role": "user", "parts": [{"type": "text", "content": turn.input}]}
        attributes |= {"gen_ai.input.messages": _json([message]), "input.value": turn.input}
    if turn.output:
        attributes |= of_reply({"role": "assistant", "content": turn.output}, "stop") | {"output.value": turn.output}
    return attributes


def _parts(message: Message) -> list[dict[str, str]]:
    content = message.get("content") or ""
    if not isinstance(content, str):
        content = "\n".join(part.get("text") or f"[{part.get('type')}]" for part in content)
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["tool_call_id"], "response": text(content)}]
    parts = [{"type": "text", "content": text(content)}] if content else []
    return parts + [
        {"type": "tool_call", "id": call.id, "name": call.name, "arguments": text(call.arguments)}
        for call in calls_of(message)
    ]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace").decode()
