"""An ask is an approval or a question that waits for a person."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, Self

from pydantic import BaseModel, ConfigDict, PrivateAttr

from squad.core.errors import InvalidInputError

AskKind = Literal["approval", "question"]
AskOutcome = Literal["approved", "denied", "answered", "expired", "cancelled"]


class Answerer(Protocol):
    """Its methods return None, or in an asyncio client something to await."""

    def approve(self, id: str, *, always: bool = False) -> Any: ...
    def deny(self, id: str, reason: str = "") -> Any: ...
    def answer(self, id: str, text: str) -> Any: ...


@dataclass(frozen=True)
class _Link:
    """Keeps the client out of comparisons, pickles and deep copies, so that a report stays a value."""

    client: Answerer | None = field(default=None, compare=False)

    def __reduce__(self) -> tuple[type[Self], tuple[()]]:
        return type(self), ()


class Ask(BaseModel):
    """An open approval or question. Await its methods if it came from an `AsyncSquad`.

    The first answer wins, and a second raises `ConflictError`.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    id: str
    session_id: str
    kind: AskKind
    tool: str
    arguments: dict[str, Any]
    """Those of the call that waits, whole. A model wrote them."""
    text: str
    """For an approval, squad's own words on what it would allow. For a question, the model's."""
    options: list[str] = []
    """Answers that the model suggests. Any other text will do too."""
    directory: str | None = None
    """Where the session works. None if it is isolated, and so in a checkout of its own."""
    _link: _Link = PrivateAttr(_Link())

    def approve(self, always: bool = False) -> Any:
        """Let the call run, once. `always` also covers the same request for the rest of the session's tree."""
        return self._client().approve(self.id, always=always)

    def deny(self, reason: str = "") -> Any:
        """Refuse the call, or decline the question. The model reads the reason."""
        return self._client().deny(self.id, reason)

    def answer(self, text: str) -> Any:
        return self._client().answer(self.id, text)

    def _client(self) -> Answerer:
        if self._link.client is None:
            raise InvalidInputError("This copy of the ask has no client. Pass its id to a client's method instead.")
        return self._link.client


def answerable(asks: list[Ask], client: Answerer) -> list[Ask]:
    """Make the asks' methods go through that client."""
    for ask in asks:
        ask._link = _Link(client)
    return asks
