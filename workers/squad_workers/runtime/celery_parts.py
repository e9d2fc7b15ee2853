"""The parts of Celery's worker that squad adjusts."""

import sys
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cached_property
from typing import Any

from celery import bootsteps
from celery.concurrency.thread import TaskPool
from celery.events.dispatcher import EventDispatcher
from celery.utils.dispatch import Signal
from celery.worker.consumer import Consumer
from celery.worker.state import maybe_shutdown, reserved_requests
from kombu.common import ignore_errors

from squad.store.broker import redis_cause
from squad.store.outages import OutageLog
from squad_workers.runtime.redis_address import store_address

_RESTART_SECONDS = 0.5
_GATHER_SECONDS = 0.05
_LAST_EVENTS_SECONDS = 2

pool_stopping = Signal(name="pool_stopping")


class Pool(TaskPool):
    executor: ThreadPoolExecutor

    def on_stop(self) -> None:
        """This waits for every turn. After a remote shutdown or SIGQUIT, Celery has not yet said that it is ending."""
        pool_stopping.send(self)
        self.executor.shutdown()  # Celery would drop the tasks that no thread has begun, and their wake-ups with them.
        super().on_stop()

    def terminate_job(self, pid: int, signal: int | None = None) -> None:
        """A thread cannot be killed. Returning lets Celery go on to `task_revoked`, which cancels the session."""


class DiscreetStats(bootsteps.StartStopStep):
    """Celery's statistics, which Flower shows, would hold Sentinel's password and the URLs of spare brokers."""

    requires = ("celery.worker.consumer:Connection",)

    def info(self, consumer: Any) -> Any:
        broker = consumer.connection.info() if consumer.connection else {}
        secret = ("password", "alternates", "transport_options")
        return {"broker": {name: value for name, value in broker.items() if name not in secret}}


class BackgroundDispatcher(EventDispatcher):
    """Celery's publishes a task's events from the thread that fetches tasks, which waits a round trip each time."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        self._thread = ThreadPoolExecutor(1, "squad-events")
        self._flushing: Future[None] | None = None
        # Past the limit, Celery would no longer wake its loop, which is how that learns of a free slot.
        options["buffer_limit"] = sys.maxsize
        super().__init__(*arguments, **options)

    def flush(self, errors: bool = True, groups: bool = True) -> None:
        # One that has yet to begin will take these events too.
        if not self._flushing or self._flushing.running() or self._flushing.done():
            self._flushing = self._thread.submit(self._flush_and_gather)

    def _flush_and_gather(self) -> None:
        super().flush()
        time.sleep(_GATHER_SECONDS)  # A message of many events costs little more than a message of one.

    def finish(self) -> None:
        wait([self._thread.submit(super().flush)], _LAST_EVENTS_SECONDS)


class EagerConsumer(Consumer):
    """Takes tasks again as soon as Redis lets it, and says meanwhile what it waits for."""

    connection: Any
    event_dispatcher: BackgroundDispatcher | None

    @cached_property
    def _log(self) -> OutageLog:
        return OutageLog(store_address(), "New turns")

    def connect(self) -> Any:
        broker: Any = super().connect()
        broker.take_up_to(lambda: self.pool.num_processes - len(reserved_requests))
        return broker

    def on_send_event_buffered(self) -> Any:
        """Celery's loop would flush them, but it stands still during a drain."""
        if dispatcher := self.event_dispatcher:
            dispatcher.flush()
        super().on_send_event_buffered()

    def stop(self) -> None:
        """Celery would leave the last wake-ups that it asked for unread until the drain is over."""
        super().stop()
        if self.connection:
            ignore_errors(self.connection, self.connection.finish_pop)

    def shutdown(self) -> None:
        if self.event_dispatcher:
            self.event_dispatcher.finish()
        super().shutdown()

    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own back-off grows to 30 s, which would idle the fleet long after Redis is back."""
        return conn.ensure_connection(
            lambda error, _pause: self._log.waiting(redis_cause(error)),
            interval_start=0.2,
            interval_step=0.2,
            interval_max=1,
            callback=maybe_shutdown,
        )

    def on_connection_error_before_connected(self, exc: Exception) -> None:
        self._pause(exc)

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        self.connection.hang_up()
        super().on_connection_error_after_connected(exc)
        self._pause(exc)

    def _pause(self, error: Exception) -> None:
        """A Redis that refuses commands still accepts connections, so Celery would start over at full speed."""
        self._log.waiting(redis_cause(error))
        time.sleep(_RESTART_SECONDS)
