"""Sends Claude only the thinking that it will take back, over any wire.

On the newest models a thinking block's signature covers the system prompt, the tools and every earlier message. So a
reply keeps a digest of all that, and goes back without its thinking once the digest differs: after a compaction, a
result that was clipped anew, a changed tool list, or a move to another wire or model.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from squad.core.json_bytes import encode
from squad.core.messages import ANTHROPIC, CHAT, THINKING_BLOCKS, Message, keeping, kept_in, without_extras
from squad_workers.agent.model import Failure, ModelError
from squad_workers.llm.claude import signs_the_prefix
from squad_workers.llm.wires.base import Reply, Request, Wire
from squad_workers.llm.wires.encoding import translated

_FIELDS = ("thinking_blocks", "reasoning_details", "reasoning_content")
_REFUSAL = re.compile(r"signature|thinking.{0,80}(cannot be modified|prefix)|prefix.mismatch", re.IGNORECASE)
_REFUSED = "refused thinking"


class _Sent(NamedTuple):
    message: Message
    digest: str
    """Of the request up to here."""


class SignedThinking(Wire):
    def __init__(self, wire: Wire) -> None:
        super().__init__(wire.endpoint, wire.timeout)
        self._wire = wire
        self._signs_the_prefix = signs_the_prefix(wire.endpoint.model_id)

    async def ready(self) -> None:
        await self._wire.ready()

    async def send(self, request: Request) -> Reply:
        try:
            return await self._send(request)
        except ModelError as error:
            # The digest cannot know everything: the key may be another account's, or a gateway may edit requests.
            if error.failure is not Failure.REFUSED or not _REFUSAL.search(str(error)):
                raise
            thoughtful = [each for each in request.messages if _without_thinking(each) != each]
            if not thoughtful or thoughtful == request.memo.get(_REFUSED):
                raise
        request.memo[_REFUSED] = thoughtful
        return await self._send(request)

    async def _send(self, request: Request) -> Reply:
        refused = request.memo.get(_REFUSED, ())
        start = [type(self._wire).__name__, self.endpoint.name, request.tools]

        def as_sent(message: Message, earlier: Sequence[_Sent]) -> _Sent:
            prefix = earlier[-1].digest if earlier else self._digest("", start)
            if (self._signs_the_prefix and _kept(message)[1].get("prefix") != prefix) or message in refused:
                message = _without_thinking(message)
            return _Sent(message, self._digest(prefix, message))

        sent = translated(request, "signed thinking", request.messages, as_sent, basis=(start, refused))
        reply = await self._wire.send(replace(request, messages=[each.message for each in sent]))
        key, kept = _kept(reply.message)
        if not (kept and self._signs_the_prefix):
            return reply
        return replace(reply, message=keeping(reply.message, key, kept | {"prefix": sent[-1].digest}))

    def _digest(self, prefix: str, more: object) -> str:
        return hashlib.sha256(prefix.encode() + encode(more)).hexdigest()[:24] if self._signs_the_prefix else ""


def _kept(reply: Message) -> tuple[str, Message]:
    key = ANTHROPIC if kept_in(reply, ANTHROPIC) else CHAT
    return key, kept_in(reply, key) or {}


def _without_thinking(message: Message) -> Message:
    if message["role"] != "assistant":
        return message
    bare = {key: value for key, value in without_extras(message).items() if key not in _FIELDS}
    content = (kept_in(message, ANTHROPIC) or {}).get("content", ())
    blocks = [block for block in content if block["type"] not in THINKING_BLOCKS]
    return keeping(bare, ANTHROPIC, {"content": blocks} if blocks else None)
