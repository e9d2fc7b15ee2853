"""What squad tells its callers about sessions."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field
from typing_extensions import TypeVar

from squad.core.asks import Ask
from squad.core.errors import InvalidInputError

Status = Literal["queued", "running", "waiting", "completed", "failed", "cancelled"]
FinishReason = Literal["completed", "max_iterations", "max_tokens", "budget", "timeout", "cancelled", "error", "check"]

Output = TypeVar("Output", default=Any)

SETTLED: frozenset[Status] = frozenset({"completed", "failed", "cancelled"})


class Record(BaseModel):
    # Built on first use, so that a short command pays only for the models that it touches.
    model_config = ConfigDict(frozen=True, defer_build=True)


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Hard caps on model calls: US dollars, input plus output tokens, and requests. None is no cap."""

    usd: float | None = None
    tokens: int | None = None
    requests: int | None = None

    def __post_init__(self) -> None:
        caps = {name: cap for name, cap in vars(self).items() if cap is not None}
        if not caps:
            raise InvalidInputError("A budget needs a cap. Give it usd, tokens or requests.")
        for name, cap in caps.items():
            kind, most = ("number", 10**6) if name == "usd" else ("whole number", 10**13)
            if type(cap) not in ((int, float) if name == "usd" else (int,)) or not 0 < cap <= most:
                raise InvalidInputError(f"A budget's {name} must be a {kind} above 0 and at most {most:,}.")


class Usage(Record):
    """What model calls consumed. `cost` is in US dollars, or None if any call's price is unknown."""

    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    """The part of `input_tokens` that the provider read from its prompt cache."""
    cost: float | None = 0.0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            requests=self.requests + other.requests,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cached_tokens=self.cached_tokens + other.cached_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Check(Record):
    """The latest run of a session's check in this turn."""

    command: str
    passed: bool
    exit_status: int | None = None
    """None if the command did not run to its end, or a protected file had changed. `output` then says which."""
    output: str = ""
    tries: int
    """How often it has run in this turn."""
    could_start: bool = True
    """False if the command itself is at fault, such as by a typo."""


class Attempt(Record):
    """One of a session's attempts. It is a session too, whose own report has its text, patch and usage."""

    id: str
    model: str
    status: Status
    finish_reason: FinishReason | None = None
    error: str | None = None
    check: Check | None = None
    won: bool = False


class Report(Record, Generic[Output]):
    """A session at one moment. `usage` covers all of its own turns, and not its subagents."""

    id: str
    label: str
    preset: str
    model: str
    task: str
    parent: str | None = None
    conversation: str
    status: Status
    finish_reason: FinishReason | None = None
    text: str = ""
    output: Output | None = None
    """The completed answer of a session with an `output` type: as that type, or else as plain JSON values."""
    metadata: dict[str, Any] = Field(default_factory=dict)
    index: int | None = None
    """From `map`: the place of its item in the input, counted from 0."""
    error: str | None = None
    note: str | None = None
    """Why an unsettled session is not moving, when squad knows."""
    asks: list[Ask] = Field(default_factory=list)
    """The open approvals and questions of this session and its descendants."""
    patch: str | None = Field(None, repr=False)
    """All that an isolated session has changed since its starting tree, for `git apply`. None if it is not isolated."""
    check: Check | None = None
    """None if the session has no check, or it has not run in this turn."""
    attempts: list[Attempt] = Field(default_factory=list)
    """Those that have begun, in order, if it was started with `attempts`."""
    usage: Usage
    total_usage: Usage = Field(default_factory=lambda fields: fields.get("usage", Usage()))
    """`usage` with that of all its descendants."""
    created_at: datetime
    started_at: datetime | None = None
    """When a worker first took up the latest turn."""
    finished_at: datetime | None = None

    @property
    def settled(self) -> bool:
        return self.status in SETTLED
