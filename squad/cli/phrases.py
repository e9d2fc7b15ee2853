"""How amounts and events read."""

from typing import assert_never

from squad import events
from squad.core.reports import Check, Usage


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(int(seconds), 0), 60)
    hours, minutes = divmod(minutes, 60)
    if hours >= 48:
        return f"{hours // 24}d"
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{seconds:02}s" if minutes else f"{seconds}s"


def tokens(usage: Usage) -> str:
    if usage.tokens < 1000:
        return str(usage.tokens)
    return f"{usage.tokens / 1e3:.1f}k" if usage.tokens < 999_950 else f"{usage.tokens / 1e6:.1f}M"


def cost(usage: Usage) -> str:
    if usage.cost is None:
        return "unknown"
    return f"${usage.cost:.4f}" if 0 < usage.cost < 0.1 else f"${usage.cost:.2f}"


def spending(usage: Usage) -> str:
    return f"{tokens(usage)} tokens, cost {cost(usage)}"


def verdict(check: Check | events.Checked) -> str:
    status = f" with exit status {check.exit_status}" if check.exit_status else ""
    return f"{'passed' if check.passed else 'failed'}{status} on try {check.tries}"


def describe(event: events.Event) -> str:
    match event:
        case events.SessionCreated() if event.forked_from:
            return f"forked from {event.forked_from} after step {event.forked_at}, session {event.session_id}"
        case events.SessionCreated():
            return f"started as {event.preset}, session {event.session_id}"
        case events.StatusChanged():
            return f"{event.status}: {event.error}" if event.error else event.status
        case events.MessageReceived():
            return f"was told: {event.text}"
        case events.TextDelta():
            return f"wrote: {event.text}"
        case events.ModelReplied():
            return f"said: {event.text}" if event.text else f"replied ({spending(event.usage)})"
        case events.ToolCalled():
            return f"{event.name} {event.summary}".rstrip()
        case events.ToolReturned():
            return f"{event.name} {'returned' if event.ok else 'failed'}: {event.text}"
        case events.Asked():
            return f"waits for a person ({event.kind} {event.ask_id})"
        case events.Answered():
            return f"{event.ask_id} {event.outcome}"
        case events.Checked():
            return f"check {verdict(event)}: {event.text}".removesuffix(": ")
        case events.Notice():
            return f"notice: {event.text}"
    assert_never(event)
