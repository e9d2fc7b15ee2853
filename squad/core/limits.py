"""The stated limits: input past one is refused, and output is cut with a note."""

from types import UnionType

from squad.core.errors import InvalidInputError

MIB = 1024 * 1024

TEXT_BYTES = MIB
HANDOFF_BYTES = 8 * MIB
SNAPSHOT_BYTES = 100 * MIB
CHANGES_BYTES = 16 * MIB
IMAGE_BYTES = 32 * MIB
IMAGE_PIXELS = 64_000_000
IMAGE_SIDE = 1568
"""Providers scale larger images down themselves, or refuse them."""
PDF_BYTES = 10 * MIB
PDF_PAGES = 100
ATTACHED_FILES = 20
ATTACHED_BYTES = 12 * MIB
"""Of one message, and of one request. In base64 it stays under the 20 MB that the strictest provider takes."""
METADATA_BYTES = 64 * 1024
NESTING_LEVELS = 200
HANDOFF_PATH_CHARACTERS = 240
NAME_CHARACTERS = 200
TOOL_OUTPUT_CHARACTERS = 48_000
STEER_CHARACTERS = 16_000
ANSWER_CHARACTERS = 40_000
"""Of a person's answer, or reason for a denial. It must fit a tool's result whole."""
MODEL_CALLS_PER_TURN = 100
DELEGATION_DEPTH = 3
DELEGATED_SESSIONS = 100
ATTEMPTS = 20
COMMAND_SECONDS = 120
LONGEST_COMMAND_SECONDS = 1800
RETENTION_SECONDS = 30 * 24 * 3600


def check_type(what: str, value: object, kind: type | UnionType) -> None:
    if not isinstance(value, kind):
        wanted = "a string" if kind is str else str(kind)
        raise InvalidInputError(f"The {what} must be {wanted}, not {type(value).__name__}.")


def check_size(what: str, text: str, limit: int, remedy: str) -> None:
    check_type(what, text, str)
    if len(text) > limit or len(text.encode(errors="replace")) > limit:
        raise InvalidInputError(f"The {what} is larger than the limit of {limit // MIB} MiB. {remedy}")


def check_text(what: str, text: str) -> None:
    """Refuse a task or message that is blank or too large."""
    check_size(what, text, TEXT_BYTES, "Put the bulk in a handoff or a file, and name that instead.")
    if not text.strip():
        raise InvalidInputError(f"The {what} is empty. Say what the agent should do.")


def check_name(what: str, name: str) -> None:
    if not isinstance(name, str) or not name.strip() or len(name) > NAME_CHARACTERS or not name.isprintable():
        raise InvalidInputError(f"The {what} must be one line of 1 to {NAME_CHARACTERS} printable characters.")


def is_too_deep(value: object) -> bool:
    """Whether JSON nests further than every parser and serialiser that will meet it can follow."""
    level = [value]
    for _ in range(NESTING_LEVELS + 1):
        if not (containers := {id(each): each for each in level if isinstance(each, dict | list)}.values()):
            return False
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
    return True


def shorten(text: str, width: int) -> str:
    """The start of `text` as one printable line, for labels and previews."""
    words = " ".join(text[: width * 4].split())
    line = words if words.isprintable() else "".join(filter(str.isprintable, words))
    return line if len(line) <= width and len(text) <= width * 4 else line[: width - 1] + "…"
