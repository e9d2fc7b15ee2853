"""A provider refuses reasoning that was signed for another account. The session then goes on without it."""

import re

from squad.core.messages import Message
from squad_workers.agent.model import ModelError
from squad_workers.llm.wires.base import Reply, Request
from squad_workers.llm.wires.transport import HttpWire

_KEY = "replies with refused signatures"
_ABOUT_A_SIGNATURE = re.compile(r"thought[_ ]signature|encrypted[_ ]content|required '?reasoning'? item", re.IGNORECASE)


def refused_replies(request: Request) -> list[Message]:
    """Those to send without their reasoning."""
    return list(request.memo.get(_KEY, ()))


class SigningWire(HttpWire):
    async def send(self, request: Request) -> Reply:
        try:
            return await super().send(request)
        except ModelError as error:
            replies = [message for message in request.messages if message["role"] == "assistant"]
            if not _ABOUT_A_SIGNATURE.search(str(error)) or replies == refused_replies(request):
                raise
        request.memo[_KEY] = replies
        return await super().send(request)
