"""Receives the workers' traces, and keeps only the ids of the turns' spans, since a long run sends a great many."""

from collections import defaultdict

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from squad.testing.background import BackgroundServer


class Spans(BackgroundServer):
    def __init__(self):
        super().__init__(self._receive)
        self.count, self.of_turns = 0, defaultdict(set)

    async def _receive(self, http):
        for batch in ExportTraceServiceRequest.FromString(await http.read()).resource_spans:
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                self.count += 1
                if span.name.startswith("invoke_agent"):
                    session = next(each.value.string_value for each in span.attributes if each.key == "gen_ai.agent.id")
                    self.of_turns[session].add(span.span_id)
        return web.Response()
