"""From stored fields to the public models."""

import json
from datetime import UTC, datetime
from functools import cache
from typing import Any

from pydantic import TypeAdapter

from squad.core.reports import Report, Usage
from squad.events import Event

LOCAL_QUEUE_PREFIX = "local-"
NANODOLLARS = 1_000_000_000

_COPIED = ("id", "label", "preset", "model", "parent", "conversation", "status", "finish_reason", "text", "error")
_TIMES = {"created_at": "created", "started_at": "started", "finished_at": "finished"}
_COUNTS = ("requests", "input_tokens", "output_tokens", "cached_tokens")


def to_report(fields: dict[str, Any]) -> Report:
    values = {name: fields[name] for name in _COPIED if name in fields}
    values |= {name: _to_time(fields[field]) for name, field in _TIMES.items() if field in fields}
    values |= {name: json.loads(fields[name]) for name in ("metadata", "output") if name in fields}
    task = json.loads(fields["first_message"])["content"]
    return Report(task=task, usage=_to_usage(fields), note=_note(fields), patch=fields.get("patch"), **values)


def from_usage(usage: Usage) -> dict[str, int]:
    """The amounts to add to a session's counters."""
    counts = {name: getattr(usage, name) for name in _COUNTS}
    return counts | ({"unpriced": 1} if usage.cost is None else {"nanodollars": round(usage.cost * NANODOLLARS)})


def to_event(position: int, fields: dict[str, Any]) -> Event:
    return _event_adapter().validate_python(fields | {"id": str(position), "at": _to_time(fields["at"])})


@cache
def _event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _to_time(milliseconds: str | float) -> datetime:
    return datetime.fromtimestamp(float(milliseconds) / 1000, UTC)


def _to_usage(fields: dict[str, Any]) -> Usage:
    cost = None if "unpriced" in fields else float(fields.get("nanodollars", 0)) / NANODOLLARS
    return Usage(cost=cost, **{name: int(fields.get(name, 0)) for name in _COUNTS})


def _note(fields: dict[str, Any]) -> str | None:
    queue = fields["queue"]
    if not fields.get("unserved"):
        return fields.get("note")
    if queue.startswith(LOCAL_QUEUE_PREFIX):
        return (
            "Its local worker is not running. `squad wait` starts it, with the keys and PATH that the session began "
            "with; `squad message` moves the session to any others."
        )
    return f"No live worker serves the queue '{queue}'. Start one with `squad worker --queues {queue}`."
