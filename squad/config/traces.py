"""What OpenTelemetry's standard variables ask for. It imports nothing of OpenTelemetry."""

from collections.abc import Mapping

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
_CONTENT = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"


def wants_traces(environ: Mapping[str, str]) -> bool:
    if _word(environ, "OTEL_SDK_DISABLED") == "true":
        return False
    if exporters := _word(environ, "OTEL_TRACES_EXPORTER"):
        return "otlp" in map(str.strip, exporters.split(","))
    return any(_word(environ, name) for name in _ENDPOINTS)


def wants_content(environ: Mapping[str, str]) -> bool:
    """Older instrumentations take `true`, and newer ones the place where the content goes."""
    return _word(environ, _CONTENT) in ("true", "span_only", "span_and_event")


def otlp_protocol(environ: Mapping[str, str]) -> str:
    for_traces = _word(environ, "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL")
    return for_traces or _word(environ, "OTEL_EXPORTER_OTLP_PROTOCOL") or "http/protobuf"


def trace_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """Those that a worker needs in order to trace as this environment asks."""
    ours = {name: value for name, value in environ.items() if value and name.startswith("OTEL_")}
    return ours if wants_traces(environ) else {}


def is_trace_secret(name: str) -> bool:
    return name.upper().startswith("OTEL_") and name.upper().endswith(("_HEADERS", "_KEY", "_PASSWORD", "_TOKEN"))


def _word(environ: Mapping[str, str], name: str) -> str:
    return environ.get(name, "").strip().lower()
