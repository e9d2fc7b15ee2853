"""Makes Celery's tasks read as turns."""

import re
from typing import Any

from celery import states
from celery.events.state import Task

from squad.store.captions import Caption

WAITING = "WAITING"
"""The state of a turn that waits for its subagents or for a person. Celery has no task for it."""


class Row(Task):
    """A task as Flower lists it, with its caption's parts as fields."""

    _fields = (*Task._fields, "session", "label", "lead", "lead_session")  # type: ignore[attr-defined]

    @property
    def caption(self) -> Caption | None:
        return Caption.parse(self.args, self.kwargs)

    @property
    def session(self) -> str | None:
        return caption.session if (caption := self.caption) else None

    @property
    def label(self) -> str | None:
        return caption.label if (caption := self.caption) else None

    @property
    def lead(self) -> str | None:
        return caption.lead_label if (caption := self.caption) else None

    @property
    def lead_session(self) -> str | None:
        return caption.lead if (caption := self.caption) else None

    @property
    def is_open(self) -> bool:
        return self.state in (states.PENDING, states.RECEIVED, states.STARTED, WAITING)

    @property
    def is_stand_in(self) -> bool:
        return bool((caption := self.caption) and self.uuid == stand_in_id(caption))


def stand_in_id(caption: Caption) -> str:
    """Of the row for a turn whose task Flower has not heard of, or which has none."""
    return f"{caption.session}-{caption.turn}"


def fields_of(caption: Caption) -> dict[str, Any]:
    return {"name": caption.name, "args": caption.args, "kwargs": caption.kwargs}


def outcome(finish_reason: str) -> dict[str, Any]:
    state = {"completed": states.SUCCESS, "cancelled": states.REVOKED}.get(finish_reason, states.FAILURE)
    return {"state": state, "result": finish_reason}


def retold(event: dict[str, Any]) -> dict[str, Any]:
    match event:
        # Celery uses a task's shadow name only once a worker has it.
        case {"type": "task-sent"} if caption := Caption.parse(event.get("args"), event.get("kwargs")):
            return event | {"name": caption.name}
        case {"type": "task-succeeded", "result": "'cancelled'"}:
            return event | {"type": "task-revoked", "result": "cancelled"}
        case {"type": "task-succeeded", "result": str(result)}:
            return event | {"result": result.strip("'")}
        case {"type": "task-failed", "exception": str(error)} if reason := re.match(r"TurnFailedError\('(\w+)", error):
            return event | {"result": reason[1], "traceback": None}
    return event
