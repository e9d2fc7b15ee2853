"""Priorities, and the note of a session that waits for a free slot."""

from typing import Literal

Priority = Literal["low", "normal", "high"]

_OPENING = "It waits for a free slot"


def backlog_note(*, higher: int = 0, own: int = 0, earlier: int = 0, conversations: int = 0) -> str:
    """`earlier` is for a session that an earlier release queued, of which no more is known."""
    ahead = {"of higher priority": higher, "of its own conversation": own, "queued earlier": earlier}
    behind = " and ".join(f"{_count(turns, 'turn')} {whose}" for whose, turns in ahead.items() if turns)
    note = f"{_OPENING}, behind {behind}." if behind else f"{_OPENING}."
    if conversations:
        return f"{note} It shares the slots with {_count(conversations, 'other conversation')}."
    return note if behind else f"{note} It is next."


def gist_of(note: str) -> str:
    """The same for all the notes of a backlog, whose numbers differ between sessions and moments."""
    return _OPENING if note.startswith(_OPENING) else note


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
