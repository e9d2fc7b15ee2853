"""Keeps workers of an older format from taking wake-ups.

The store refuses their claims, but each wake-up that they take is gone until a sweeper sends it again, a lease later.
Being always idle, they would take most of them.
"""

from typing import Any

from celery import Celery
from celery.worker import control

from squad.store.scripts import FORMAT

_celerys_own = control.cancel_consumer  # type: ignore[attr-defined]


def dismiss(app: Celery) -> None:
    """Tells every worker to leave this one's queues. Those that can read this format take no notice."""
    for queue in app.amqp.queues.consume_from:
        app.control.broadcast("cancel_consumer", arguments={"queue": queue, "below_format": FORMAT})


def cancel_consumer(state: Any, queue: str, below_format: int | None = None, **_: Any) -> Any:
    """Stop consuming from a queue."""
    return _celerys_own(state, queue) if below_format is None or below_format > FORMAT else None


control.control_command(args=[("queue", str)], signature="<queue>")(cancel_consumer)
