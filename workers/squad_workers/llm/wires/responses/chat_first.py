"""Reaches one of OpenAI's models through a server that may have only chat completions."""

from squad_workers.agent.model import Failure, ModelError
from squad_workers.llm.wires.base import Reply, Request, Wire

_NO_SUCH_PATH = (404, 405, 501)


class ChatFirst(Wire):
    """OpenAI's newer models refuse tools on chat completions, and name the Responses API when they do."""

    def __init__(self, chat: Wire, responses: Wire) -> None:
        super().__init__(chat.endpoint, chat.timeout)
        self._wire, self._responses = chat, responses

    async def ready(self) -> None:
        await self._wire.ready()

    async def send(self, request: Request) -> Reply:
        wire = self._wire
        try:
            return await wire.send(request)
        except ModelError as error:
            if wire is self._responses or error.failure is not Failure.REFUSED or "v1/responses" not in str(error):
                raise
            refusal = error
        try:
            reply = await self._responses.send(request)
        except ModelError as error:
            raise (refusal if error.status in _NO_SUCH_PATH else error) from None
        self._wire = self._responses
        return reply
