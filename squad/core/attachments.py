"""A file that goes to the model with a message. The message names it, and a blob holds its content."""

from dataclasses import dataclass, field

# pydantic takes only this one before Python 3.12.
from typing_extensions import TypedDict

from squad.core.blobs import Blob

PDF, TEXT = "application/pdf", "text/plain"


class Attachment(TypedDict):
    """As it is stored with its message."""

    name: str
    media_type: str
    digest: str
    size: int
    """In bytes."""
    pages: int
    """1 for an image, and 0 for text."""
    tokens: int
    """A best guess at what it takes of a window."""


@dataclass(frozen=True)
class Upload:
    """A file that a server's caller sent, in place of a path."""

    name: str
    data: bytes = field(repr=False)

    def __str__(self) -> str:
        """What an idempotency key compares. No path holds a NUL."""
        return f"{self.name}\0{Blob(self.data).digest}"


class Attached:
    """An attachment on its way to the store, with its content."""

    def __init__(self, name: str, media_type: str, data: bytes, *, pages: int, tokens: int, about: str) -> None:
        self.blob = Blob(data)
        self.attachment = Attachment(
            name=name, media_type=media_type, digest=self.blob.digest, size=len(data), pages=pages, tokens=tokens
        )
        self.caption = f"[{name}: {about}]"
