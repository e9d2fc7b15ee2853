"""An OTLP receiver over HTTP, which decodes the protobuf that real ones get."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.harness.waiting import until


def _value(value):
    kind = value.WhichOneof("value")
    return [*map(_value, value.array_value.values)] if kind == "array_value" else getattr(value, kind)


def _attributes(holder):
    return {each.key: _value(each.value) for each in holder.attributes}


def _span(span, resource):
    return SimpleNamespace(
        name=span.name,
        trace=span.trace_id.hex(),
        id=span.span_id.hex(),
        parent=span.parent_span_id.hex() or None,
        attributes=_attributes(span),
        resource=_attributes(resource),
        error=span.status.message if span.status.code == span.status.STATUS_CODE_ERROR else None,
        events=[event.name for event in span.events],
        links=[link.span_id.hex() for link in span.links],
        start=span.start_time_unix_nano,
        end=span.end_time_unix_nano,
    )


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        receiver, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        receiver.requests.append((self.headers, body))
        if not receiver.is_up.is_set():
            # It hangs, and what it was sent is lost.
            receiver.is_up.wait()
            return self.send_error(400)
        for batch in ExportTraceServiceRequest.FromString(body).resource_spans:
            receiver.spans += [_span(span, batch.resource) for scope in batch.scope_spans for span in scope.spans]
        self.send_response(200)
        self.send_header("Content-Length", "0")
        return self.end_headers()

    def log_message(self, *_):
        pass


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.spans, self.requests, self.is_up = [], [], threading.Event()
        self.is_up.set()
        address = f"http://127.0.0.1:{self.server_port}"
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": address, "OTEL_BSP_SCHEDULE_DELAY": "20"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def of(self, session, name=""):
        """A session's spans whose names begin so, in the order of their starts. One that came twice counts once."""
        own = {span.id: span for span in self.spans if span.attributes["gen_ai.agent.id"] == session}
        return sorted((span for span in own.values() if span.name.startswith(name)), key=lambda span: span.start)

    def wait_for(self, session, name="invoke_agent", count=1):
        until(lambda: len(self.of(session, name)) >= count)
        return self.of(session, name)

    def trace(self, trace_id):
        return [span for span in self.spans if span.trace == trace_id]

    def missing_parents(self, trace_id):
        return {span.parent for span in self.trace(trace_id)} - {span.id for span in self.trace(trace_id)} - {None}

    def handle_error(self, *_):
        """A killed worker leaves a request half sent."""

    def __exit__(self, *_):
        self.is_up.set()
        self.shutdown()
        self.server_close()
