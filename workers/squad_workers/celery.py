"""The Celery app. `celery -A squad_workers worker` finds it by this module's name."""

from __future__ import annotations

import logging
import sys
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from celery import bootsteps, signals
from celery.worker import state

from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SquadError
from squad.store.broker import TASK_NAME, celery_app, celery_settings
from squad.store.captions import CLAIMED_EVENT, Caption
from squad.store.refusals import LeaseLostError
from squad_workers.runtime import logs, older_workers
from squad_workers.runtime.celery_parts import DiscreetStats, pool_stopping
from squad_workers.runtime.redis_address import store_address

if TYPE_CHECKING:
    from squad.store.fleet import Supervision
    from squad_workers.runtime.runtime import Runtime


class TurnFailedError(Exception):
    """Marks the task as failed in Flower. It names only the reason, as an error's text may quote the prompt."""


app = celery_app("squad_workers")
app.add_defaults(lambda: _settings())
app.events.dispatcher_cls = "squad_workers.runtime.celery_parts:BackgroundDispatcher"


def _settings() -> dict[str, Any]:
    return celery_settings(store_address()) | {
        "worker_pool": "squad_workers.runtime.celery_parts:Pool",
        "worker_consumer": "squad_workers.runtime.celery_parts:EagerConsumer",
        "worker_concurrency": WorkerSettings.load().concurrency,
        # Leases, not redelivery, recover a turn; and a message held by a full worker would wait for nothing.
        "task_acks_late": False,
        "worker_disable_prefetch": True,
        "worker_prefetch_multiplier": 1,
        # Flower needs events, and without them a worker idles for a second between tasks.
        "worker_send_task_events": True,
        "broker_connection_retry_on_startup": True,
        "broker_connection_max_retries": None,
        # To Celery, every error that Redis replies with is a channel's, and would end the worker.
        "broker_channel_error_retry": True,
        # Neither applies to tasks that are acknowledged early and never prefetched. These values log nothing.
        "worker_enable_prefetch_count_reduction": False,
        "worker_cancel_long_running_tasks_on_connection_loss": True,
        "worker_redirect_stdouts": False,
    }


def _queues() -> tuple[str, ...]:
    """They change when an operator adds or cancels a consumer."""
    return tuple(sorted(app.amqp.queues.consume_from))


class RuntimeStep(bootsteps.StartStopStep):
    """Starts the runtime once the worker knows its queues, before it takes any task."""

    runtime: ClassVar[Runtime]
    supervision: ClassVar[Supervision | None] = None

    def create(self, parent: Any) -> None:
        from squad_workers.runtime.runtime import Runtime

        try:
            RuntimeStep.runtime = Runtime(
                store_address(), parent.hostname, _queues, parent.concurrency, self.supervision
            )
        except SquadError as error:
            print(f"squad: {error}", file=sys.stderr)
            sys.exit(2)
        self.runtime.start()


app.steps["worker"].add(RuntimeStep)
app.steps["consumer"].add(DiscreetStats)


@app.task(name=TASK_NAME, throws=(TurnFailedError,), shared=False)
def run_turn(session: str, lane: str, sent: int) -> str:
    task = run_turn.request.id or ""
    try:
        report = RuntimeStep.runtime.run_turn(session, lane, sent, task, partial(_retitle, task))
    except LeaseLostError:
        return "ended"  # Only the store knows how.
    if not report:
        return "skipped"
    ending = RuntimeStep.runtime.ending(report)
    if ending not in (None, "completed", "cancelled"):
        raise TurnFailedError(ending)
    return ending or report.status


def _retitle(task: str, caption: Caption) -> None:
    """Tell Flower which turn the task runs. Sent as the request's own event, this cannot overtake `task-received`."""
    state.requests[task].send_event(CLAIMED_EVENT, name=caption.name, args=caption.args, kwargs=caption.kwargs)


@signals.task_revoked.connect
def _cancel_session(request: Any, terminated: bool, **_: Any) -> None:
    # A running task holds any turn, whichever it was sent for. A queued one may have outlived its own.
    if terminated:
        RuntimeStep.runtime.terminate(request.id)
    elif request.args:
        RuntimeStep.runtime.cancel(request.args[0], request.get("squad_turn"))


@signals.worker_ready.connect
def _dismiss_older_workers(**_: Any) -> None:
    older_workers.dismiss(app)


@pool_stopping.connect
@signals.worker_shutting_down.connect
def _drain(**_: Any) -> None:
    RuntimeStep.runtime.drain()


@signals.worker_shutdown.connect
def _close(**_: Any) -> None:
    RuntimeStep.runtime.close()


@signals.celeryd_init.connect  # Celery warns about running as root before it sets up logging.
@signals.setup_logging.connect
def _configure_logs(loglevel: int | str | None = None, **_: Any) -> None:
    number = RuntimeStep.supervision.number if RuntimeStep.supervision else None
    logs.configure(WorkerSettings.load().log_format, loglevel or logging.INFO, number)
