"""One line for each record, Celery's included, with the session that it is about."""

import logging
import sys

import structlog
from structlog.typing import EventDict


def configure(style: str, level: int | str = logging.INFO, worker: int | None = None) -> None:
    """`worker` is this process's number under a supervisor, whose log it shares with the others."""
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.ExtraAdder(["status", "finish_reason"]),
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    if worker:
        shared.append(lambda _logger, _method, record: {**record, "worker": worker})
    text: list[structlog.typing.Processor] = [_escape, structlog.dev.ConsoleRenderer(colors=False)]
    render = [structlog.processors.JSONRenderer()] if style == "json" else text
    processors = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render]
    handler = logging.StreamHandler(sys.__stderr__)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=shared, processors=processors))
    logging.basicConfig(handlers=[handler], level=level, force=True)
    logging.captureWarnings(True)
    # Celery logs two lines for every task, and HTTP clients log URLs, which can hold keys.
    for noisy in ("celery.worker.strategy", "celery.app.trace", "httpx", "httpx2", "LiteLLM"):
        logging.getLogger(noisy).setLevel(logging.WARNING)
    # And two for each try during an outage, which the consumer reports in its own words.
    logging.getLogger("celery.worker.consumer.connection").setLevel(logging.WARNING)
    logging.getLogger("celery.worker.consumer.consumer").setLevel(logging.ERROR)


def _escape(_logger: object, _method: str, record: EventDict) -> EventDict:
    """Keeps a model's or a user's text from forging lines or driving the terminal."""
    if "exception" in record:
        # A traceback keeps its lines, indented so that none can pass for a record.
        record["exception"] = "\n".join(f"  {_printable(line)}" for line in record["exception"].split("\n"))
    return {field: value if field == "exception" else _printable(value) for field, value in record.items()}


def _printable(value: object) -> object:
    return repr(value) if isinstance(value, str) and not value.isprintable() else value
