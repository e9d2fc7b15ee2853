"""The spans of what a worker does in a turn: model calls, tool calls and checks.

None is the parent of another span, so a worker that dies with some unsent leaves no orphan.
"""

from collections.abc import Awaitable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer

from squad.core.limits import shorten
from squad.core.reports import Usage
from squad.core.tool import ToolResult
from squad.store.codec import ClaimedSession
from squad.store.spans import TurnSpan
from squad_workers.agent.model import Model, ModelError, Reply, Request
from squad_workers.agent.observer import CheckOutcome, Observer, Outcome
from squad_workers.agent.toolbox import Granted, Toolbox
from squad_workers.agent.transcript import Call, calls_of
from squad_workers.traces import content
from squad_workers.traces.turns import inside, model_attributes

_FINISH_REASONS = {"filtered": "content_filter", "budget": "length"}
_NUMERIC_OPTIONS = ("temperature", "top_p", "top_k", "seed", "frequency_penalty", "presence_penalty")


class StepSpans(Observer):
    def __init__(self, tracer: Tracer, session: ClaimedSession, turn: TurnSpan, *, with_content: bool) -> None:
        self._tracer, self._parent, self.with_content = tracer, inside(turn.trace, turn.id), with_content
        self._shared = {"gen_ai.agent.id": session.id, "gen_ai.conversation.id": session.conversation}

    def model(self, model: Model, name: str) -> Model:
        return _TracedModel(model, model_attributes(name), self)

    def toolbox(self, granted: Iterable[Granted]) -> Toolbox:
        return _TracedToolbox(granted, self)

    async def check(self, command: str, running: Awaitable[Outcome]) -> Outcome:
        with self.span("check", {"squad.check.command": content.text(command)} if self.with_content else {}) as span:
            outcome = await running
            self._describe_check(span, outcome)
            return outcome

    def _describe_check(self, span: Span, outcome: CheckOutcome) -> None:
        span.set_attribute("squad.check.passed", not outcome.problem)
        if outcome.exit_status is not None:
            span.set_attribute("process.exit.code", outcome.exit_status)
        if self.with_content:
            span.set_attribute("squad.check.output", content.text(outcome.output))
        if outcome.problem:
            self.fail(span, "check", f"The check {outcome.problem}.")

    @contextmanager
    def span(self, name: str, attributes: Mapping[str, str], kind: SpanKind = SpanKind.INTERNAL) -> Iterator[Span]:
        span = self._tracer.start_span(name, self._parent, kind, {**self._shared, **attributes})
        try:
            yield span
        except ModelError as error:
            self.fail(span, str(error.status or error.failure.name.lower()), str(error))
            raise
        except Exception as error:
            self.fail(span, type(error).__name__, str(error))
            raise
        except BaseException:  # A cancel, a timeout or a handover, of which the turn's span tells.
            span.set_attribute("squad.interrupted", True)
            raise
        finally:
            span.end()

    def fail(self, span: Span, kind: str, message: str) -> None:
        """An error's message counts as content, since it may quote a prompt or a file."""
        span.set_attribute("error.type", kind)
        span.set_status(StatusCode.ERROR, content.text(message) if self.with_content else kind)


@dataclass
class _TracedModel:
    model: Model
    attributes: dict[str, str]
    spans: StepSpans

    async def complete(self, request: Request) -> Reply:
        name = f"chat {self.attributes['gen_ai.request.model']}"
        with self.spans.span(name, {"gen_ai.operation.name": "chat", **self.attributes}, SpanKind.CLIENT) as span:
            self._describe_request(span, request)
            try:
                reply = await self.model.complete(request)
            except ModelError as error:
                if error.usage:
                    _describe_usage(span, error.usage)
                raise
            self._describe_reply(span, reply)
            return reply

    def _describe_request(self, span: Span, request: Request) -> None:
        if request.max_tokens:
            span.set_attribute("gen_ai.request.max_tokens", request.max_tokens)
        for option in _NUMERIC_OPTIONS:
            if isinstance(value := request.model_options.get(option), int | float):
                span.set_attribute(f"gen_ai.request.{option}", value)
        if self.spans.with_content:
            span.set_attributes(content.of_request(request.messages))

    def _describe_reply(self, span: Span, reply: Reply) -> None:
        wants_tools = reply.finish == "stop" and calls_of(reply.message)
        reason = "tool_call" if wants_tools else _FINISH_REASONS.get(reply.finish, reply.finish)
        span.set_attribute("gen_ai.response.finish_reasons", [reason])
        _describe_usage(span, reply.usage)
        if self.spans.with_content:
            span.set_attributes(content.of_reply(reply.message, reason))


def _describe_usage(span: Span, usage: Usage) -> None:
    span.set_attribute("gen_ai.usage.input_tokens", usage.input_tokens)
    span.set_attribute("gen_ai.usage.output_tokens", usage.output_tokens)
    span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached_tokens)
    if usage.cost is not None:
        span.set_attribute("squad.cost_usd", usage.cost)


class _TracedToolbox(Toolbox):
    def __init__(self, granted: Iterable[Granted], spans: StepSpans) -> None:
        super().__init__(granted)
        self._spans = spans

    async def run(self, call: Call, context: object = None) -> ToolResult:
        # A name that the model made up could hold anything.
        name = call.name if call.name in self.names else "unknown"
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.type": "function",
            "gen_ai.tool.call.id": content.text(shorten(call.id, 200)),
        }
        if self._spans.with_content:
            attributes["gen_ai.tool.call.arguments"] = content.text(call.arguments)
        with self._spans.span(f"execute_tool {name}", attributes) as span:
            result = await super().run(call, context)
            if not result.ok:
                self._spans.fail(span, "tool_error", result.text)
            elif self._spans.with_content:
                span.set_attribute("gen_ai.tool.call.result", content.text(result.text))
            return result
