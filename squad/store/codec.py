"""From stored fields to the public models.

A later release may write fields, events, statuses and finish reasons that this one does not know. Such fields and
events are left out, and such a status or reason reads as the nearest known one.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from typing import Any, get_args

from pydantic import TypeAdapter

from squad.core.asks import Ask
from squad.core.reports import Attempt, FinishReason, Report, Status, Usage
from squad.core.scheduling import backlog_note
from squad.core.spec import SessionSpec
from squad.events import Event
from squad.store.spans import TurnSpan

LOCAL_QUEUE_PREFIX = "local-"
NANODOLLARS = 1_000_000_000

_COPIED = ("id", "label", "preset", "model", "parent", "conversation", "text", "error")
_TIMES = {"created_at": "created", "started_at": "started", "finished_at": "finished"}
_COUNTS = ("requests", "input_tokens", "output_tokens", "cached_tokens")
_STATUSES, _FINISH_REASONS = get_args(Status), get_args(FinishReason)
_EVENT_TYPES = {kind.model_fields["type"].default for kind in get_args(get_args(Event)[0])}


@dataclass(frozen=True, kw_only=True)
class ClaimedSession:
    """What a worker reads of a session's hash. lua/shared/fields.lua explains the fields."""

    id: str
    conversation: str
    queue: str
    model: str
    first_model: str | None
    failed_models: list[str]
    model_since: int
    spec: SessionSpec
    system: str | None
    files: str | None
    steps: int
    attempts: int
    begun: bool
    answer: dict[str, Any]
    compaction: dict[str, Any]
    measure: tuple[int, int]
    streams: bool
    watched: bool
    unchecked: int
    protected: str | None
    span: TurnSpan | None = None


def _to_spec(fields: dict[str, Any]) -> SessionSpec:
    spec = SessionSpec.model_validate_json(fields["spec"])
    if "max_steps" not in fields:
        return spec
    return spec.model_copy(update={"run": spec.run.model_copy(update={"max_iterations": int(fields["max_steps"])})})


def to_claimed_session(fields: dict[str, Any]) -> ClaimedSession:
    tokens, position, *_ = map(int, fields.get("measure", "0 0").split())
    return ClaimedSession(
        id=fields["id"],
        conversation=fields["conversation"],
        queue=fields["queue"],
        model=fields["model"],
        first_model=fields.get("first_model"),
        failed_models=fields.get("failed_models", "").split(),
        model_since=int(fields.get("model_since", 0)),
        spec=_to_spec(fields),
        system=fields.get("system"),
        files=fields.get("files"),
        steps=int(fields.get("steps", 0)),
        attempts=int(fields.get("attempts", 0)),
        begun="begun" in fields,
        answer=json.loads(fields.get("answer", "{}")),
        compaction=json.loads(fields.get("compaction", "{}")),
        measure=(tokens, position),
        streams="streams" in fields,
        watched="watched" in fields,
        unchecked=int(fields.get("unchecked", 0)),
        protected=fields.get("protected"),
        span=TurnSpan.model_validate_json(fields["span"]) if "span" in fields else None,
    )


def to_ask(stored: str | bytes) -> Ask:
    fields = json.loads(stored)
    return Ask.model_validate(fields | json.loads(fields["shown"]))


def to_report(fields: dict[str, Any]) -> Report:
    values = {name: fields[name] for name in _COPIED if name in fields} | _known_state(fields)
    values |= {name: _to_time(fields[field]) for name, field in _TIMES.items() if field in fields}
    values |= {name: json.loads(fields[name]) for name in ("metadata", "output", "check") if name in fields}
    values["attempts"] = [_to_attempt(attempt) for attempt in fields.get("attempts", ())]
    values["asks"] = [to_ask(ask) for ask in fields.get("asks", ())]
    values["total_usage"] = to_usage(fields) + to_usage(json.loads(fields.get("delegated", "{}")))
    task = json.loads(fields["first_message"])["content"]
    return Report(task=task, usage=to_usage(fields), note=_note(fields), patch=fields.get("patch"), **values)


def _to_attempt(fields: dict[str, Any]) -> Attempt:
    return Attempt.model_validate(fields | _known_state(fields) | {"check": json.loads(fields.get("check", "null"))})


def from_usage(usage: Usage) -> dict[str, int]:
    """The amounts to add to a session's counters."""
    counts = {name: getattr(usage, name) for name in _COUNTS}
    return counts | ({"unpriced": 1} if usage.cost is None else {"nanodollars": round(usage.cost * NANODOLLARS)})


def to_event(position: int, fields: dict[str, Any]) -> Event | None:
    if fields["type"] not in _EVENT_TYPES:
        return None
    if fields["type"] == "status":
        fields = fields | _known_state(fields)
    return _event_adapter().validate_python(fields | {"id": str(position), "at": _to_time(fields["at"])})


@cache
def _event_adapter() -> TypeAdapter[Event]:
    return TypeAdapter(Event)


def _known_state(fields: dict[str, Any]) -> dict[str, Any]:
    """In every release, a session has a finish reason exactly when it is settled."""
    status, reason = fields["status"], fields.get("finish_reason")
    if status not in _STATUSES:
        status = "waiting" if reason is None else reason if reason in ("completed", "cancelled") else "failed"
    if reason is not None and reason not in _FINISH_REASONS:
        reason = status if status in ("completed", "cancelled") else "error"
    return {"status": status, "finish_reason": reason}


def _to_time(milliseconds: str | float) -> datetime:
    return datetime.fromtimestamp(float(milliseconds) / 1000, UTC)


def to_usage(fields: dict[str, Any]) -> Usage:
    cost = None if "unpriced" in fields else float(fields.get("nanodollars", 0)) / NANODOLLARS
    return Usage(cost=cost, **{name: int(fields.get(name, 0)) for name in _COUNTS})


def _note(fields: dict[str, Any]) -> str | None:
    queue = fields["queue"]
    if not fields.get("unserved"):
        return backlog_note(**fields["standing"]) if "standing" in fields else fields.get("note")
    if queue.startswith(LOCAL_QUEUE_PREFIX):
        return (
            "Its local worker is not running. `squad wait` starts it, with the keys and PATH that the session began "
            "with; `squad message` moves the session to any others."
        )
    return f"No live worker serves the queue '{queue}'. Start one with `squad worker --queues {queue}`."
