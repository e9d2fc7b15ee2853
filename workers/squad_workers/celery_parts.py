"""The two parts of Celery's worker that squad adjusts."""

from typing import Any

from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown


class Pool(TaskPool):
    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """A thread cannot be killed. Returning lets Celery go on to `task_revoked`, which cancels the session."""


class EagerConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own back-off grows to 30 s, which would idle the fleet long after Redis is back."""
        return conn.ensure_connection(interval_start=0.2, interval_step=0.2, interval_max=1, callback=maybe_shutdown)
