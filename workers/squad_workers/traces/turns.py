"""Makes OpenTelemetry's spans of the store's, with the ids that their children have already named."""

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Decision, Sampler
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from squad.core.version import __version__
from squad.store.spans import EndedTurn, TurnSpan
from squad_workers.traces import content

_NANOSECONDS = 1_000_000
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "ollama_chat": "ollama",
    "vertex_ai": "gcp.vertex_ai",
    "watsonx": "ibm.watsonx.ai",
    "xai": "x_ai",
}


def model_attributes(name: str) -> dict[str, str]:
    provider, _, model = name.partition("/")
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": model}


def is_sampled(span: TurnSpan, sampler: Sampler) -> bool:
    """Decided from what the whole tree shares, so that every worker decides alike."""
    result = sampler.should_sample(_named_by(span.traceparent), int(span.trace, 16), "invoke_agent")
    return result.decision is Decision.RECORD_AND_SAMPLE


def inside(trace_id: str, span_id: str | None) -> Context:
    return _named_by(span_id and f"00-{trace_id}-{span_id}-01")


def _named_by(traceparent: str | None) -> Context:
    return TraceContextTextMapPropagator().extract({"traceparent": traceparent} if traceparent else {}, Context())


class _StoredIds(IdGenerator):
    span: TurnSpan

    def generate_trace_id(self) -> int:
        return int(self.span.trace, 16)

    def generate_span_id(self) -> int:
        return int(self.span.id, 16)


class AgentSpans:
    """For one thread."""

    def __init__(self, resource: Resource, *, with_content: bool) -> None:
        self._ids, self._with_content = _StoredIds(), with_content
        provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        self._tracer = provider.get_tracer("squad", __version__)

    def of(self, turn: EndedTurn) -> ReadableSpan:
        stored = self._ids.span = turn.span
        link = trace.get_current_span(_named_by(stored.link)).get_span_context()
        span = self._tracer.start_span(
            f"invoke_agent {turn.preset}",
            inside(stored.trace, stored.parent),
            attributes=_attributes(turn) | (content.of_turn(turn) if self._with_content else {}),
            links=[trace.Link(link)] if link.is_valid else [],
            start_time=stored.began * _NANOSECONDS,
        )
        for event in stored.events:
            span.add_event(event.name, event.attributes, event.at * _NANOSECONDS)
        if turn.finish_reason == "completed":
            span.set_status(trace.StatusCode.OK)
        elif turn.finish_reason != "cancelled":
            span.set_attribute("error.type", turn.finish_reason)
            span.set_status(trace.StatusCode.ERROR, (self._with_content and turn.error) or turn.finish_reason)
        # The store rounds times down, and a span should not end before its children.
        span.end((turn.finished + 1) * _NANOSECONDS)
        assert isinstance(span, ReadableSpan)
        return span


def _attributes(turn: EndedTurn) -> dict[str, str | int]:
    """No usage: the model calls have it, and a sum over the trace would count it twice."""
    return {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.id": turn.session,
        "gen_ai.agent.name": turn.preset,
        "gen_ai.conversation.id": turn.conversation,
        **model_attributes(turn.model),
        "squad.label": turn.label,
        "squad.turn": turn.span.turn,
        "squad.finish_reason": turn.finish_reason,
        **({"squad.forked_from": turn.forked_from} if turn.forked_from else {}),
    }
