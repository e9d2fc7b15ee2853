"""The span that a call to the client is made under, as a W3C `traceparent`. It never imports OpenTelemetry."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_TRACEPARENT = r"(?!ff)[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-([0-9a-f]{2})(-.*)?"
_given: ContextVar[str | None] = ContextVar("traceparent", default=None)


@contextmanager
def under(traceparent: str | None) -> Iterator[None]:
    """For a server, whose caller names its span in a header. A malformed one is ignored, as the standard says."""
    token = _given.set(traceparent or "")
    try:
        yield
    finally:
        _given.reset(token)


def current() -> str | None:
    given = _given.get()
    # A server's requests are no part of the trace that the server itself was started in.
    return _active_span() or _valid(os.environ.get("TRACEPARENT") if given is None else given)


def _active_span() -> str | None:
    # A program that has not imported the API has no span. Another thread may be halfway through importing it.
    get_span = getattr(sys.modules.get("opentelemetry.trace"), "get_current_span", None)
    if get_span is None or not (span := get_span().get_span_context()).is_valid:
        return None
    return f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"


def _valid(traceparent: str | None) -> str | None:
    match = re.fullmatch(_TRACEPARENT, traceparent.strip()) if traceparent else None
    return f"00-{match[1]}-{match[2]}-{match[3]}" if match else None
