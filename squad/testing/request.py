"""What a script is asked."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(eq=False)
class Request:
    """One call to the model."""

    body: dict[str, Any]
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    at: float = field(default_factory=time.time)
    aborted: bool = False
    """Becomes true if the client hangs up before it has the answer."""

    @property
    def model(self) -> str:
        return str(self.body.get("model", ""))

    @property
    def messages(self) -> list[dict[str, Any]]:
        return list(self.body.get("messages", ()))

    @property
    def system(self) -> str:
        return "\n\n".join(self._texts("system", "developer"))

    @property
    def task(self) -> str:
        """The first user message."""
        return next(iter(self._texts("user")), "")

    @property
    def last(self) -> str:
        """The text of the last message, whatever its role."""
        return _text(self.messages[-1]) if self.messages else ""

    @property
    def results(self) -> list[str]:
        """The text of every tool result so far."""
        return self._texts("tool")

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [tool["function"]["name"] for tool in self.body.get("tools") or ()]

    @property
    def step(self) -> int:
        """How many times the model has already answered in this transcript."""
        return sum(message["role"] == "assistant" for message in self.messages)

    def _texts(self, *roles: str) -> list[str]:
        return [_text(message) for message in self.messages if message["role"] in roles]


class Refusal(NamedTuple):
    """A request whose transcript a real provider would not accept."""

    request: Request
    reason: str


def _text(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
