"""How many tokens a request holds, without a tokenizer: the provider's last count, plus what came since."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from squad.core.json_bytes import encode
from squad.core.messages import Message, as_chat_message
from squad_workers.agent.attachments import tokens_attached
from squad_workers.agent.model import Size

BYTES_PER_TOKEN = 3.5


class Measure(NamedTuple):
    """The provider counted `tokens` in a request that held the transcript up to `position`."""

    tokens: int
    position: int


def size_of(parts: Sequence[dict[str, Any]], counted: int = 0) -> Size:
    """No token is shorter than a byte, and JSON's punctuation outweighs a provider's framing."""
    length = len(encode(parts)) - sum(_unsent(part) for part in parts if part.get("role") == "assistant")
    guess, most = tokens_attached(parts)
    return Size(estimate=counted + round(length / BYTES_PER_TOKEN) + guess, bound=counted + length + most)


def _unsent(reply: Message) -> int:
    """A reply may be stored in two forms, the chat format and its provider's. A request holds only one of them."""
    chat = len(encode(as_chat_message(reply)))
    return min(chat, max(len(encode(reply)) - chat, 0))
