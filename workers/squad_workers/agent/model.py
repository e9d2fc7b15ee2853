"""What the agent loop needs from a model."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, Self

from squad.core.messages import Message
from squad.core.reports import Usage


class Size(NamedTuple):
    """Of a request, in tokens: a best guess, and a number that it cannot exceed."""

    estimate: int = 0
    bound: int = 0


class Tokens(NamedTuple):
    """As the provider counted them; all 0 if it did not."""

    input: int = 0
    """With those read from the cache and written to it."""
    output: int = 0
    """With reasoning."""
    cache_reads: int = 0
    cache_writes: int = 0


@dataclass(frozen=True)
class Request:
    messages: Sequence[Message]
    tools: Sequence[dict[str, Any]] = ()
    max_tokens: int | None = None
    on_text: Callable[[str], None] | None = None
    """Gets the answer's text as it arrives. Set only while someone watches."""
    size: Size = Size()
    window: int | None = None
    effort: str | None = None
    """How hard the model should think, as LiteLLM's `reasoning_effort` says it. None leaves it to the model."""
    model_options: Mapping[str, Any] = field(default_factory=dict)
    """More parameters, such as `temperature`, by LiteLLM's names."""
    memo: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """The same one for each step of a turn. A wire keeps there what it has already translated."""

    def fit_output(self, tokens: int) -> int:
        """Many servers refuse a request whose input and output limit together exceed the window."""
        if not self.window:
            return tokens
        return min(tokens, max(round(self.window * 0.9) - self.size.estimate, self.window // 10))


@dataclass(frozen=True)
class Reply:
    message: Message
    usage: Usage
    finish: Literal["stop", "length", "filtered", "budget"] = "stop"


class Failure(enum.Enum):
    REFUSED = "asking again cannot help: a bad request, key, balance or model name"
    OVERFLOW = "the messages do not fit the model's window"
    RATE_LIMITED = "the provider asked us to slow down"
    TRANSIENT = "a server error, a timeout, or a broken connection or stream"


class ModelError(Exception):
    """A call gave no reply. The message names the cause and never holds a key."""

    def __init__(
        self, message: str, failure: Failure, *, status: int | None = None, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.failure = failure
        self.status = status
        """The provider's HTTP status; None if it sent none, so that the call's outcome is unknown."""
        self.retry_after = retry_after
        self.tokens = Tokens()
        self.usage: Usage | None = None
        """Its `tokens` with their price, if there are any."""

    def costing(self, tokens: Tokens) -> Self:
        """For a reply that came to its end and was no answer. The provider bills it all the same."""
        self.tokens = tokens
        return self


class Model(Protocol):
    async def complete(self, request: Request) -> Reply: ...
