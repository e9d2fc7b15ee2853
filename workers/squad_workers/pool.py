"""Celery's threads pool, made to accept Terminate."""

from celery.concurrency.thread import TaskPool


class Pool(TaskPool):
    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """A thread cannot be killed. Returning lets Celery go on to `task_revoked`, which cancels the session."""
