"""Compression of what is stored.

A stored message is its JSON, or else the first letter of its role and then one Zstandard frame of JSON. Scripts
cannot decompress, so users' messages, which they search and quote, always stay plain.
"""

import operator
import re
import sys
from itertools import takewhile

from squad.core.json_bytes import decode, encode
from squad.core.messages import Message

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# On source code, level 3 takes 6% more room, and level 9 three times as long to save 1%.
_LEVEL = 5
_LEAST_BYTES = 512
_FAR_MATCHES: dict[int, int] = {
    zstd.CompressionParameter.enable_long_distance_matching: True,
    zstd.CompressionParameter.window_log: 26,  # 64 MiB, which spans two of the largest patches.
}
_FIRST_NUMBER = re.compile(r"([1-9][0-9]{0,8})\t")

_Unnumbered = tuple[Message, int, int]
"""What a frame holds for a result whose lines are numbered: the rest, the first number, and how many lines had one."""


def compress(data: bytes) -> bytes:
    return zstd.compress(data, _LEVEL)


def decompress(data: bytes) -> bytes:
    return zstd.decompress(data)


def make_delta(base: bytes, data: bytes) -> bytes:
    """A frame that refers to `base` for all that the two have in common, wherever that has moved."""
    return zstd.compress(data, options=_FAR_MATCHES, zstd_dict=zstd.ZstdDict(base, is_raw=True).as_prefix)


def apply_delta(base: bytes, delta: bytes) -> bytes:
    return zstd.decompress(delta, zstd.ZstdDict(base, is_raw=True).as_prefix)


def pack(message: Message) -> bytes:
    role: str = message["role"]
    plain = encode(message)
    if role == "user" or len(plain) < _LEAST_BYTES:
        return plain
    if role == "tool" and (numbered := _FIRST_NUMBER.match(message["content"])):
        plain = encode(_without_numbers(message, int(numbered[1])))
    return role[0].encode() + compress(plain)


def unpack(stored: bytes) -> Message:
    found: Message | _Unnumbered = decode(stored if stored.startswith(b"{") else decompress(stored[1:]))
    return found if isinstance(found, dict) else _with_numbers(*found)


def _without_numbers(message: Message, first: int) -> _Unnumbered:
    """The numbers before a file's lines would be a fifth of its compressed size."""
    lines = message["content"].split("\n")
    labels = _labels(first, len(lines))
    count = sum(takewhile(bool, map(str.startswith, lines, labels)))
    lines[:count] = map(str.removeprefix, lines[:count], labels)
    return message | {"content": "\n".join(lines)}, first, count


def _with_numbers(message: Message, first: int, count: int) -> Message:
    lines = message["content"].split("\n")
    lines[:count] = map(operator.add, _labels(first, count), lines)
    return message | {"content": "\n".join(lines)}


def _labels(first: int, count: int) -> list[str]:
    return [f"{number}\t" for number in range(first, first + count)]
