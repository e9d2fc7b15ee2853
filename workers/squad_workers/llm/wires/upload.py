"""Sends a request's body from its pieces, without ever holding it whole."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate

from aiohttp import Payload
from aiohttp.abc import AbstractStreamWriter

# Small enough to stay in the processor's cache between being joined and being sent.
_BLOCK_BYTES = 256 * 1024


class Upload(Payload):
    """It states its length, since some servers take no chunked request."""

    _autoclose = True

    def __init__(self, pieces: Sequence[bytes]) -> None:
        super().__init__(pieces, content_type="application/json")
        self._pieces = pieces
        self._starts = list(accumulate(map(len, pieces), initial=0))
        self._size = self._starts[-1]

    def decode(self, encoding: str = "utf-8", errors: str = "strict") -> str:
        return b"".join(self._pieces).decode(encoding, errors)

    async def write(self, writer: AbstractStreamWriter) -> None:
        first = 0
        while first < len(self._pieces):
            last = max(bisect_right(self._starts, self._starts[first] + _BLOCK_BYTES) - 1, first + 1)
            await writer.write(b"".join(self._pieces[first:last]))
            first = last
