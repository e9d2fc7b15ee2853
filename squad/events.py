"""What happens in a session, in order. Texts are previews; the transcript holds them whole."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field

from squad.core.asks import AskKind, AskOutcome
from squad.core.reports import FinishReason, Record, Status, Usage

__all__ = [
    "Answered",
    "Asked",
    "Checked",
    "Event",
    "MessageReceived",
    "ModelReplied",
    "Notice",
    "SessionCreated",
    "StatusChanged",
    "TextDelta",
    "ToolCalled",
    "ToolReturned",
]


class _Event(Record):
    id: str
    """Pass it to `events(after=)` to resume."""
    session_id: str
    at: datetime


class SessionCreated(_Event):
    type: Literal["created"] = "created"
    label: str
    preset: str
    parent: str | None = None
    forked_from: str | None = None
    forked_at: int | None = None
    """How many of that session's steps a fork began with."""


class StatusChanged(_Event):
    type: Literal["status"] = "status"
    status: Status
    finish_reason: FinishReason | None = None
    error: str | None = None


class MessageReceived(_Event):
    """A follow-up was accepted."""

    type: Literal["message"] = "message"
    text: str


class TextDelta(_Event):
    """More of the reply that is being written. `offset` is where in the reply it goes: a retry begins again at 0."""

    type: Literal["text"] = "text"
    offset: int
    text: str


class ModelReplied(_Event):
    type: Literal["reply"] = "reply"
    text: str
    usage: Usage


class ToolCalled(_Event):
    """The model asked for a tool. Each call is followed by one `ToolReturned`, in the same order."""

    type: Literal["tool_call"] = "tool_call"
    name: str
    summary: str


class ToolReturned(_Event):
    type: Literal["tool_result"] = "tool_result"
    name: str
    ok: bool
    text: str


class Asked(_Event):
    """The session waits for a person. `Report.asks` has the whole ask."""

    type: Literal["ask"] = "ask"
    ask_id: str
    kind: AskKind
    tool: str
    text: str


class Answered(_Event):
    """An ask is closed. `text` is the answer, or the reason for a denial."""

    type: Literal["answer"] = "answer"
    ask_id: str
    outcome: AskOutcome
    text: str = ""


class Checked(_Event):
    """The check has run, for the `tries`th time in this turn. `text` is its last line, or why it has no exit status."""

    type: Literal["check"] = "check"
    passed: bool
    exit_status: int | None = None
    tries: int
    text: str


class Notice(_Event):
    """Something that squad did on its own, such as choosing another model or retrying a call."""

    type: Literal["notice"] = "notice"
    kind: str
    text: str


Event = Annotated[
    SessionCreated
    | StatusChanged
    | MessageReceived
    | TextDelta
    | ModelReplied
    | ToolCalled
    | ToolReturned
    | Asked
    | Answered
    | Checked
    | Notice,
    Field(discriminator="type"),
]
