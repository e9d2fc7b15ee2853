"""What a check of `squad doctor` returns."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    status: Literal["ok", "warning", "problem"]
    text: str
    remedy: str | None = None


def ok(text: str) -> Finding:
    return Finding("ok", text)


def warning(text: str, remedy: str) -> Finding:
    return Finding("warning", text, remedy)


def problem(text: str, remedy: str) -> Finding:
    return Finding("problem", text, remedy)


def problem_from(error: Exception | str) -> Finding:
    """The last sentence of one of squad's errors is its remedy."""
    cause, _, remedy = str(error).rpartition(". ")
    return problem(f"{cause}.", remedy) if cause else problem(remedy, "Correct it, and run `squad doctor` again.")
