"""The errors for what a script refuses to do."""

from typing import Any

from squad.core.errors import ConflictError, InvalidInputError, NotFoundError, StoreError
from squad.core.limits import shorten


class LeaseLostError(BaseException):
    """Another worker may own the turn now. Like a cancellation, no tool's error handling may swallow it."""


class TurnStoppedError(BaseException):
    """The turn was cancelled or timed out."""


class MissingValueError(StoreError):
    """A blob, or a piece of a value, is not in Redis."""


_REFUSALS: dict[str, tuple[type[BaseException], str]] = {
    "fenced": (LeaseLostError, ""),
    "stopped": (TurnStoppedError, ""),
    "format": (StoreError, "This Redis holds squad's format {}, which is newer than this release. Upgrade squad."),
    "session": (NotFoundError, "There is no session '{}'. Check the id: `squad ls` and list_subagents show them."),
    "not_isolated": (InvalidInputError, "Session {} has no files of its own: it was started without isolation."),
    "no_winner": (ConflictError, "No attempt of session {} has passed. To use one of them anyway, give its own id."),
    "handoff": (NotFoundError, "There is no handoff '{}'. `squad handoffs` and list_handoffs show the saved ones."),
    "blob": (MissingValueError, "The stored content {} is missing. Check that Redis has maxmemory-policy noeviction."),
    "key": (ConflictError, "That key was already used with other arguments. Repeat them exactly, or use a new key."),
    "live": (ConflictError, "The conversation still has {} unsettled session(s). Wait for them or cancel them first."),
    "deleting": (ConflictError, "The conversation '{}' is being deleted. Use another one."),
    "ask": (NotFoundError, "There is no ask '{}'. `squad asks` shows the open ones."),
    "answered": (ConflictError, "Ask {} is closed: it was answered, or it expired, or its session was cancelled."),
    "is_approval": (InvalidInputError, "Ask {} is an approval, not a question. Approve it or deny it."),
    "is_question": (InvalidInputError, "Ask {} is a question, not an approval. Answer it or deny it."),
    "not_yours": (InvalidInputError, "You did not start session {}. Message or cancel only your own subagents."),
    "depth": (InvalidInputError, "Delegation is limited to a depth of {}. Do this work yourself."),
    "breadth": (InvalidInputError, "This tree has reached its limit of {} subagents. Message one that exists instead."),
}


def refusal(result: dict[str, Any]) -> BaseException:
    kind, message = _REFUSALS[result["refused"]]
    return kind(message.format(shorten(str(result.get("detail", "")), 250)))
