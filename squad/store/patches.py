"""An isolated session's patch, stored so that a step sends only what it changed.

A patch is a chain of blobs. The first link is a whole patch, and each later one says how the next differs from it.
Blobs never change, so whoever holds a chain's digests, as a steer does, has the patch as it was then.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

from squad.core.blobs import Blob
from squad.store.connection import Connection
from squad.store.packing import apply_delta, make_delta
from squad.store.values import off_the_loop, read_blobs

MOST_LINKS = 32
# After a patch has shrunk by this factor, its readers should no longer fetch all that it used to be.
_MOST_WASTE = 4


class Link(NamedTuple):
    digest: str
    size: int


class Revision(NamedTuple):
    """A patch, ready to be stored."""

    patch: bytes
    links: list[Link]
    blob: Blob
    """The last link, which is the only new one."""

    @property
    def chain(self) -> str:
        return " ".join(link.digest for link in self.links)


async def join_links(links: Sequence[bytes]) -> bytes:
    return await off_the_loop(sum(map(len, links)), reduce, apply_delta, links) if links else b""


class PatchWriter:
    """Follows one session's patch for a stretch of a turn, from the `chain` that was stored before it."""

    def __init__(self, connection: Connection, conversation: str, chain: str) -> None:
        self._connection, self._conversation = connection, conversation
        self._unread = chain.split()
        self._links: list[Link] = []
        self._patch = b""

    async def revise(self, patch: bytes) -> Revision:
        """Call `saved` once it is stored."""
        if self._unread:
            self._links, self._patch = await self._read(self._unread)
            self._unread = []
        links, base = self._links, self._patch
        if sum(link.size for link in links) > _MOST_WASTE * len(patch):
            links, base = [], b""
        elif len(links) >= MOST_LINKS:
            links, base = await self._read([link.digest for link in _worth_keeping(links)])
        if base:
            blob = Blob(await off_the_loop(len(base) + len(patch), make_delta, base, patch))
        else:
            links, blob = [], Blob(patch)
        return Revision(patch, [*links, Link(blob.digest, len(blob.data))], blob)

    def saved(self, revision: Revision) -> None:
        self._links, self._patch = revision.links, revision.patch

    async def _read(self, digests: Sequence[str]) -> tuple[list[Link], bytes]:
        blobs = await read_blobs(self._connection, self._conversation, digests)
        return [Link(digest, len(blob)) for digest, blob in zip(digests, blobs, strict=True)], await join_links(blobs)


def _worth_keeping(links: Sequence[Link]) -> Sequence[Link]:
    """Up to the first link that is no larger than all after it, so a large change is seldom sent again."""
    sizes = [link.size for link in links]
    return links[: next((at for at, size in enumerate(sizes) if size <= sum(sizes[at + 1 :])), len(links) // 2)]
