"""Some servers refuse a transcript that others take, and would refuse every later request of that session too.

Which ones do depends on the model's chat template and not on its name, so each rule is learnt from the first refusal.
"""

import hashlib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from squad.core.messages import Message, as_chat_message
from squad_workers.agent.model import Model, ModelError, Reply, Request
from squad_workers.llm.wires.chat_format.tool_media import with_media_after_results

_Mend = Callable[[Sequence[Message]], list[Message]]

_FILLER: Message = {"role": "assistant", "content": "I will go on."}
_SHORT_ID = re.compile(r"[a-zA-Z0-9]{9}")


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """A user's message may follow only an assistant's, or the system prompt."""
    mended: list[Message] = []
    for message in with_media_after_results(messages):
        if message["role"] == "user" and mended and mended[-1]["role"] in ("user", "tool"):
            mended.append(_FILLER)
        mended.append(message)
    return mended


def _with_short_ids(messages: Sequence[Message]) -> list[Message]:
    def short(id: str) -> str:
        return id if _SHORT_ID.fullmatch(id) else hashlib.sha256(id.encode(errors="replace")).hexdigest()[:9]

    def mend(message: Message) -> Message:
        if message["role"] == "tool":
            return message | {"tool_call_id": short(message["tool_call_id"])}
        calls = [call | {"id": short(call["id"])} for call in message.get("tool_calls") or ()]
        return message | {"tool_calls": calls} if calls else message

    return list(map(mend, messages))


def _without_reasoning(messages: Sequence[Message]) -> list[Message]:
    def mend(message: Message) -> Message:
        return {key: value for key, value in as_chat_message(message).items() if not key.startswith("reasoning")}

    return [mend(message) if message["role"] == "assistant" else message for message in messages]


_MENDS: dict[str, _Mend] = {
    r"Unexpected role 'user' after role|roles must alternate|not support successive user": _alternating,
    r"Tool call id was .* but must be|Tool call IDs should be alphanumeric": _with_short_ids,
    r"reasoning_content.{0,80}(unsupported|not permitted)|(not permitted|unknown field).{0,80}reasoning_content": (
        _without_reasoning
    ),
}


@dataclass
class Accommodating:
    """One serves all of a worker's sessions on a model, so a rule costs one refused request."""

    model: Model
    _learnt: set[str] = field(default_factory=set)

    async def complete(self, request: Request) -> Reply:
        while True:
            applied, messages = set(self._learnt), request.messages
            for words, mend in _MENDS.items():
                messages = mend(messages) if words in applied else messages
            try:
                return await self.model.complete(replace(request, messages=messages) if applied else request)
            except ModelError as error:
                broken = {words for words in _MENDS if re.search(words, str(error), re.IGNORECASE)}
                if broken <= applied:
                    raise
                self._learnt |= broken
