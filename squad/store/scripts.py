"""The Lua scripts, each joined to the shared files that it builds on."""

import hashlib
from functools import cache
from importlib.resources import files
from typing import NamedTuple

from squad.core import limits

FORMAT = 3
"""The stored format's version. Raise it when older code could misread the store: see docs/upgrading.md."""

_SHARED = (
    "keys",
    "fields",
    "basics",
    "values",
    "indexes",
    "accounts",
    "conversations",
    "past",
    "shares",
    "reports",
    "scheduling",
    "spans",
    "asks",
    "turns",
    "attempts",
)
_CONSTANTS = {
    "FORMAT": FORMAT,
    "PAGE_BYTES": 256 * 1024,
    "DEFAULT_RETENTION": limits.RETENTION_SECONDS * 1000,
    "STEER_CHARACTERS": limits.STEER_CHARACTERS,
    "DELEGATION_DEPTH": limits.DELEGATION_DEPTH,
    "DELEGATED_SESSIONS": limits.DELEGATED_SESSIONS,
}


class Script(NamedTuple):
    source: str
    sha: str


@cache
def _read(name: str) -> str:
    return (files("squad.store") / f"lua/{name}.lua").read_text(encoding="utf-8")


@cache
def script(name: str) -> Script:
    constants = [f"local {constant} = {value}" for constant, value in _CONSTANTS.items()]
    archive = _read("shared/archive") if name.startswith("archive_") else ""
    # Lua allows a function 200 local names, and the shared files use most of those.
    own = f"return (function()\n{archive}{_read(name)}end)()"
    source = "\n".join([*constants, *(_read(f"shared/{each}") for each in _SHARED), own])
    return Script(source, hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest())


def channel(topic: str, name: str) -> str:
    """One of the channels in lua/shared/keys.lua."""
    return f"squad:on-{topic}:{name}"
