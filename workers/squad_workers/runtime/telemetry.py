"""Turns traces on if the standard variables ask for them. Otherwise OpenTelemetry's SDK is never imported."""

import logging
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from squad.config.traces import wants_traces
from squad.store.store import Store
from squad_workers.runtime.loop_thread import LoopThread

if TYPE_CHECKING:
    from squad_workers.traces.export import Traces

log = logging.getLogger(__name__)


def start_traces(
    worker: str, queues: Callable[[], Sequence[str]], store: Store, thread: LoopThread, lease_seconds: float
) -> "Traces | None":
    if not wants_traces(os.environ):
        return None
    try:
        from squad_workers.traces.export import Traces

        return Traces(worker, queues, store.spans, thread.loop, lease_seconds)
    except Exception as error:
        # The variables may be meant for other programs on this machine, so a wrong one stops no work.
        log.warning("Traces are off. Check the OTEL_* variables: %s", error)
        return None
