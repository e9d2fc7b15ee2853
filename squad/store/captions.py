"""What a Celery task says about its turn. Celery's events have room for that only in the arguments' text."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

CLAIMED_EVENT = "task-claimed"
"""Gives a task the caption of the turn that it runs, if that is not the one that it was sent for."""

_ARGS = re.compile(r"session=(\S+) (.*)", re.DOTALL)
_KWARGS = re.compile(r"turn=(\d+)( lead=(?:self|(\S+) (.*)))? preset=(.*)", re.DOTALL)


class Caption(NamedTuple):
    session: str
    label: str
    turn: int
    preset: str
    lead: str | None
    """The session at the top of its tree, unless it is that one itself."""
    lead_label: str | None

    @classmethod
    def of(cls, turn: Mapping[str, Any]) -> "Caption":
        """From a script's reply."""
        lead = turn.get("lead", {})
        own = turn["session"], turn["label"], int(turn["turn"]), turn["preset"]
        return cls(*own, lead.get("session"), lead.get("label"))

    @classmethod
    def parse(cls, args: str | None, kwargs: str | None) -> "Caption | None":
        """None for a task that squad did not send."""
        first, rest = _ARGS.fullmatch(args or ""), _KWARGS.fullmatch(kwargs or "")
        if not (first and rest):
            return None
        label = first[2]
        if not rest[2]:  # Earlier releases name no lead, and write the label as a Python literal.
            with suppress(SyntaxError, ValueError):
                label = str(ast.literal_eval(label))
        return cls(first[1], label, int(rest[1]), rest[5], rest[3], rest[4])

    @property
    def name(self) -> str:
        return f"squad.{self.preset}"

    @property
    def args(self) -> str:
        return f"session={self.session} {self.label}"

    @property
    def kwargs(self) -> str:
        """The preset comes last, where the Flower of earlier releases looks for it."""
        lead = f"{self.lead} {self.lead_label}" if self.lead else "self"
        return f"turn={self.turn} lead={lead} preset={self.preset}"
