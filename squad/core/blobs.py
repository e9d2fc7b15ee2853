"""Content that is stored once for a conversation, under its hash."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property


@dataclass(frozen=True)
class Blob:
    data: bytes = field(repr=False)
    name: str | None = None
    """For content that has a hash of its own, as git's objects do."""

    @cached_property
    def digest(self) -> str:
        return self.name or hashlib.sha256(self.data).hexdigest()[:32]
