"""Everything that a command prints goes through here, so that no one's text can drive a terminal."""

import json
import os
import re
import sys
from enum import IntEnum
from typing import Any, TextIO

# Control characters but tab and newline, the marks that reorder text, and lone surrogates.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


class Exit(IntEnum):
    OK = 0
    FAILED = 1
    BAD_USAGE = 2
    TIMED_OUT = 124
    CLOSED_PIPE = 141


def visible(text: str) -> str:
    """With its control characters spelled out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def one_line(text: str) -> str:
    return re.sub(r"\s*[\n\t]\s*", " ", visible(text))


def can_redraw(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def can_prompt(stream: TextIO) -> bool:
    """Whether a person could be asked there. A job in the background would be stopped if it read the terminal."""
    try:
        return can_redraw(stream) and os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # Standard input is not this process's terminal.
        return False


def say(line: str) -> None:
    """Progress, hints and errors: one line on stderr."""
    _write(sys.stderr, one_line(line) + "\n")


def show(text: str) -> None:
    """Lines that squad composed, on stdout."""
    _write(sys.stdout, visible(text) + "\n")


def show_content(text: str, *, end_line: bool = True) -> None:
    """An answer or a file: made safe for a terminal, and exact in a pipe."""
    if sys.stdout.isatty():
        show(text.removesuffix("\n"))
        return
    if end_line and not text.endswith("\n"):
        text += "\n"
    # Unbuffered, a write may take only a part.
    data = memoryview(text.encode(errors="replace"))
    while data:
        data = data[sys.stdout.buffer.write(data) :]
    sys.stdout.buffer.flush()


def show_json(value: Any, *, indent: int | None = 2) -> None:
    show(json.dumps(value, indent=indent, default=lambda record: record.model_dump(mode="json")))


def _write(stream: TextIO, text: str) -> None:
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, errors="replace").decode(encoding))
    stream.flush()
