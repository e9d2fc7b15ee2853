"""The parts of Celery's worker that squad adjusts."""

from typing import Any

from celery import bootsteps
from celery.concurrency.thread import TaskPool
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown


class Pool(TaskPool):
    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """A thread cannot be killed. Returning lets Celery go on to `task_revoked`, which cancels the session."""


class DiscreetStats(bootsteps.StartStopStep):
    """Celery's statistics, which Flower shows, would hold Sentinel's password and the URLs of spare brokers."""

    requires = ("celery.worker.consumer:Connection",)

    def info(self, consumer: Any) -> Any:
        broker = consumer.connection.info() if consumer.connection else {}
        secret = ("password", "alternates", "transport_options")
        return {"broker": {name: value for name, value in broker.items() if name not in secret}}


class EagerConsumer(Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own back-off grows to 30 s, which would idle the fleet long after Redis is back."""
        return conn.ensure_connection(interval_start=0.2, interval_step=0.2, interval_max=1, callback=maybe_shutdown)
