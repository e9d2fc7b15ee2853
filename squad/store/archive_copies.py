"""What the archive's objects are called, and what they hold. docs/archive.md lists them.

A tree's copy is a few parts, each of them some pieces, compressed. A piece is what one script read of the tree's keys,
and what one script puts back.
"""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from squad.core.json_bytes import encode
from squad.store.packing import compress, decompress, unpack

# A digest, or a name from squad/snapshots/files.py.
_BLOB_NAME = re.compile(rb"[0-9a-f]{32,64}(?:(?:-|\.\.\.)(?:[0-9a-f]{40,64}|whole))?")
_ATTACHED = re.compile(rb'"digest": ?"([0-9a-f]{32})"')
_NAMES_BLOBS = {"session", "layers", "edits", "outbox", "unread", "later"}


class Piece(NamedTuple):
    labels: list[tuple[str, str, str | int]]
    """For each value, its session, its key, and its field or place there."""
    values: list[bytes]
    blobs: list[str]
    """The conversation's blobs that the values name."""


class Copy(NamedTuple):
    """`folder` is the conversation's. Every try at archiving a tree has a `name` of its own."""

    folder: str
    root: str
    name: str

    @property
    def tree_folder(self) -> str:
        return f"{self.folder}/{self.root}"

    def part(self, number: int) -> str:
        return f"{self.tree_folder}/{self.name}-part-{number}"

    def report(self, session: str) -> str:
        return f"{self.tree_folder}/{self.name}-report-{session}"

    def owns(self, name: str) -> bool:
        return name.startswith(f"{self.tree_folder}/{self.name}-") and "#" not in name


def blob_folder(folder: str) -> str:
    return f"{folder}/blobs"


def blob_object(folder: str, digest: str) -> str:
    return f"{blob_folder(folder)}/{hashlib.sha256(digest.encode()).hexdigest()[:40]}"


def to_part(pieces: Sequence[Piece]) -> bytes:
    """Each piece is a line of JSON, and then its values."""
    chunks: list[bytes] = []
    for piece in pieces:
        header = {"labels": piece.labels, "sizes": list(map(len, piece.values)), "blobs": piece.blobs}
        chunks += [encode(header), b"\n", *piece.values]
    return compress(b"".join(chunks))


def from_part(part: bytes) -> list[Piece]:
    data, at, pieces = decompress(part), 0, []
    while at < len(data):
        end = data.index(b"\n", at)
        header, at, values = json.loads(data[at:end]), end + 1, []
        for size in header["sizes"]:
            values.append(data[at : at + size])
            at += size
        pieces.append(Piece(header["labels"], values, header["blobs"]))
    return pieces


def possible_blobs(labels: Sequence[Sequence[Any]], values: Sequence[bytes]) -> list[str]:
    """All that looks like a blob's name. One too many does no harm, so no field needs to be understood."""

    def found() -> Iterator[bytes]:
        for (_, key, _), value in zip(labels, values, strict=True):
            if key == "transcript":
                yield from _ATTACHED.findall(encode(unpack(value)))
            elif key in _NAMES_BLOBS:
                yield from _BLOB_NAME.findall(value)

    return [name.decode() for name in set(found())]
