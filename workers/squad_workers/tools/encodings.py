"""A file's bytes as text and back, in UTF-8 or the encoding that the model names. Nothing is guessed."""

import codecs
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, Field

from squad.core.tool import ToolError
from squad_workers.tools.scan import SNIFF_BYTES

MARK = "\ufeff"
HOW_TO_NAME = 'If you know its encoding, pass it, such as encoding="cp1252".'
_NOT_FOR_FILES = {"idna", "punycode", "unicode-escape", "raw-unicode-escape"}


def _canonical(name: str) -> str:
    try:
        "a".encode(name)
        if (canonical := codecs.lookup(name).name) not in _NOT_FOR_FILES:
            return canonical
    except (LookupError, ValueError):
        pass
    raise ValueError("it is not a known text encoding, such as cp1252, shift_jis or utf-16")


Encoding = Annotated[
    str,
    Field(max_length=40, description="Only for a file that is not UTF-8, such as cp1252."),
    AfterValidator(_canonical),
]


class Decoded(NamedTuple):
    text: str
    mark: str
    codec: str
    is_exact: bool = True
    """False if `text` holds bytes that are not UTF-8, as lone surrogates."""

    def encode(self, text: str) -> bytes:
        try:
            return (self.mark + text).encode(self.codec, "strict" if self.is_exact else "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(
                f"{self.codec} has no {character!r} (U+{ord(character):04X}), so nothing was changed. "
                "Write it as an escape, or use another character."
            ) from None


def codec_for(start: bytes, encoding: str | None, path: str) -> str:
    """The codec for a file that begins with `start`. It leaves a byte-order mark in the text. Refuses a binary file."""
    codec = "utf-8" if encoding in (None, "utf-8-sig") else str(encoding)
    if codec in ("utf-16", "utf-32"):
        for ordered in (f"{codec}-le", f"{codec}-be"):
            if start.startswith(MARK.encode(ordered)):
                return ordered
        raise ToolError(f"{path!r} has no {codec} byte-order mark. If it is {codec}, pass {codec}-le or {codec}-be.")
    if not _is_wide(codec):
        for wide in ("utf-32", "utf-16"):
            if start.startswith((MARK.encode(f"{wide}-le"), MARK.encode(f"{wide}-be"))):
                raise ToolError(f'{path!r} begins with the byte-order mark of {wide.upper()}. Pass encoding="{wide}".')
        if b"\0" in start[:SNIFF_BYTES]:
            raise ToolError(f'{path!r} is binary. If it is text in UTF-16, pass encoding="utf-16-le" or "utf-16-be".')
    return codec


def decode(content: bytes, encoding: str | None, path: str) -> Decoded:
    """Refuses an encoding in which the file would not be written back as it is."""
    if not content:
        return Decoded("", "", encoding or "utf-8")
    codec = codec_for(content, encoding, path)
    is_utf8 = _round_trips(content, "utf-8")
    if codec != "utf-8":
        if is_utf8 and b"\0" not in content and (_is_wide(codec) or not content.isascii()):
            raise ToolError(f"{path!r} is valid UTF-8, so writing {codec} would damage it. Leave out encoding.")
        if not _round_trips(content, codec):
            raise ToolError(
                f"{path!r} would not keep its bytes as {codec}, so nothing was changed. Check its encoding."
            )
    text = content.decode(codec, "surrogateescape")
    return Decoded(text.removeprefix(MARK), MARK * text.startswith(MARK), codec, is_utf8 or codec != "utf-8")


def _is_wide(codec: str) -> bool:
    return codec.startswith(("utf-16", "utf-32"))


def _round_trips(content: bytes, codec: str) -> bool:
    try:
        return content.decode(codec).encode(codec) == content
    except UnicodeError:
        return False
