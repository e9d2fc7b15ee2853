"""Sends spans to the receiver, on threads of their own that no turn waits for."""

import asyncio
import logging
import os
import pkgutil
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from squad.config.traces import otlp_protocol, wants_content
from squad.core.errors import SettingsError, SquadError
from squad.core.version import __version__
from squad.store.codec import ClaimedSession
from squad.store.spans import Spans, Tracer
from squad_workers.agent.observer import Observer
from squad_workers.traces.steps import StepSpans
from squad_workers.traces.turns import AgentSpans, is_sampled

T = TypeVar("T")

log = logging.getLogger(__name__)

_EXPORTERS = {
    "http/protobuf": "opentelemetry.exporter.otlp.proto.http.trace_exporter:OTLPSpanExporter",
    "grpc": "opentelemetry.exporter.otlp.proto.grpc.trace_exporter:OTLPSpanExporter",
}
# With the SDK's delay of five seconds, a killed worker would take that much of its work with it.
_INTERVAL_SECONDS = 0.5
_LAST_EXPORT_SECONDS = 2
_GIVE_UP_SECONDS = 3600
# Keeps a request with content under the 4 MB that receivers commonly take.
_BATCH_WITH_CONTENT = 24


class Traces:
    """`spans` belongs to `loop`."""

    def __init__(
        self,
        worker: str,
        queues: Callable[[], Sequence[str]],
        spans: Spans,
        loop: asyncio.AbstractEventLoop,
        loan_seconds: float,
    ) -> None:
        self._queues, self._spans, self._loop, self._loan_seconds = queues, spans, loop, loan_seconds
        self._served: set[str] = set()
        self.tracer = Tracer(content=wants_content(os.environ))
        defaults = {"service.name": "squad", "service.version": __version__, "service.instance.id": worker}
        resource = Resource.create(defaults).merge(OTELResourceDetector().detect())
        self._sampler = TracerProvider(resource=resource, shutdown_on_exit=False).sampler
        self._agent_spans = AgentSpans(resource, with_content=self.tracer["content"])
        self._agent_exporter = _exporter()
        # Not the global provider, with which libraries would add spans that a crash could orphan.
        self._steps = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False)
        delay = float(os.environ.get("OTEL_BSP_SCHEDULE_DELAY") or _INTERVAL_SECONDS * 1000)
        self._steps.add_span_processor(_batches(delay, with_content=self.tracer["content"]))
        self._interval = min(delay / 1000, _INTERVAL_SECONDS)
        self._step_tracer = self._steps.get_tracer("squad", __version__)
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._export_forever, name="squad-traces", daemon=True)
        self._thread.start()

    def observer(self, session: ClaimedSession) -> Observer:
        if not session.span or not is_sampled(session.span, self._sampler):
            return Observer()
        return StepSpans(self._step_tracer, session, session.span, with_content=self.tracer["content"])

    def close(self) -> None:
        """The SDK's own shutdown would wait out a receiver that is down."""
        deadline = time.monotonic() + _LAST_EXPORT_SECONDS
        self._closing.set()
        flush = threading.Thread(target=self._steps.shutdown, daemon=True)
        flush.start()
        for thread in (flush, self._thread):
            thread.join(max(deadline - time.monotonic(), 0))

    def _export_forever(self) -> None:
        is_last = False
        while not is_last:
            is_last = self._closing.wait(self._interval)
            try:
                # The heartbeat reports a Redis that is away.
                with suppress(SquadError):
                    while self._export_ended_turns():
                        pass
            except Exception:
                log.exception("Could not export the spans of turns")

    def _export_ended_turns(self) -> bool:
        """Returns whether to go on at once."""
        # Turns that it began for a queue may end after it has left that queue.
        self._served.update(self._queues())
        loan = self._wait_for(self._spans.take(sorted(self._served), self._loan_seconds))
        spans = [self._agent_spans.of(turn) for turn in loan.turns.values() if is_sampled(turn.span, self._sampler)]
        is_sent = not spans or self._agent_exporter.export(spans) is SpanExportResult.SUCCESS
        too_old = (time.time() - _GIVE_UP_SECONDS) * 1000
        done = [name for name, turn in loan.turns.items() if is_sent or turn.finished < too_old]
        self._wait_for(self._spans.forget(done))
        return loan.more and len(done) == len(loan.turns)

    def _wait_for(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()


def _exporter() -> SpanExporter:
    protocol = otlp_protocol(os.environ)
    if protocol not in _EXPORTERS:
        raise SettingsError(f"The OTLP protocol {protocol!r} is not supported. Use http/protobuf or grpc.")
    try:
        exporter: SpanExporter = pkgutil.resolve_name(_EXPORTERS[protocol])()
    except (ImportError, AttributeError):
        package = f"opentelemetry-exporter-otlp-proto-{protocol.partition('/')[0]}"
        raise SettingsError(f"OTLP over {protocol} needs a package. Run: pip install {package}") from None
    return exporter


def _batches(delay: float, *, with_content: bool) -> BatchSpanProcessor:
    size = _BATCH_WITH_CONTENT if with_content and not os.environ.get("OTEL_BSP_MAX_EXPORT_BATCH_SIZE") else None
    return BatchSpanProcessor(_exporter(), schedule_delay_millis=delay, max_export_batch_size=size)
