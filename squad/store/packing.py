"""Compression of what is stored.

A stored message is its JSON, or else the first letter of its role and then that JSON as one Zstandard frame. Scripts
cannot decompress, so users' messages, which they search and quote, always stay plain.
"""

import sys

from squad.core.json_bytes import decode, encode
from squad.core.messages import Message

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

# On source code, level 3 takes 7% more room, and level 9 twice the time to save 1%.
_LEVEL = 6
_LEAST_BYTES = 512


def compress(data: bytes) -> bytes:
    return zstd.compress(data, _LEVEL)


def decompress(data: bytes) -> bytes:
    return zstd.decompress(data)


def pack(message: Message) -> bytes:
    plain = encode(message)
    role: str = message["role"]
    if role == "user" or len(plain) < _LEAST_BYTES:
        return plain
    return role[0].encode() + compress(plain)


def as_json(stored: bytes) -> bytes:
    return stored if stored.startswith(b"{") else decompress(stored[1:])


def unpack(stored: bytes) -> Message:
    message: Message = decode(as_json(stored))
    return message
