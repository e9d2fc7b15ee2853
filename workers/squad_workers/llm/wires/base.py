"""What every wire does. A wire is one way for a request to reach a provider, and for its reply to come back.

To add one, subclass `transport.HttpWire`, give it a row in `provider.WIRES`, and give the tests a server for it.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from squad.core.messages import Message
from squad_workers.agent.model import Request, Tokens
from squad_workers.llm.endpoint import Endpoint

__all__ = ["Reply", "Request", "Tokens", "Wire"]


@dataclass(frozen=True)
class Reply:
    """What the provider said, not yet priced."""

    message: Message
    """In OpenAI's chat format, with call ids that are new to the transcript.

    Whatever else the provider must get back goes under a key of the wire's, with `squad.core.messages.keeping`.
    """
    tokens: Tokens
    finish: Literal["stop", "length", "filtered"] = "stop"
    reported_cost: float | None = None
    """In dollars, if the reply names one."""


class Wire(ABC):
    """One is made for each model, off the event loop, and then serves many sessions at once."""

    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint = endpoint
        self.timeout = timeout
        """The caller cancels `send` after this many seconds. No limit inside the wire should be shorter by accident."""

    async def ready(self) -> None:  # noqa: B027
        """Wait for whatever is slow to load. It comes before each `send`, and does not count against the deadline."""

    @abstractmethod
    async def send(self, request: Request) -> Reply:
        """Make exactly one request, and hang up if cancelled. Raises only `ModelError`.

        With `request.on_text`, stream, and pass it the answer's text as that arrives.
        The messages are the stored ones: do not change them, and of their extras send only what this wire kept.
        """
