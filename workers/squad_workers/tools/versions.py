"""Which version of each file an agent has seen, so that it does not overwrite a change that it knows nothing of."""

import hashlib
import os
from io import BufferedReader
from pathlib import Path

from squad.core import limits
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.scan import printable

FILE_BYTES = 16 * limits.MIB
"""The most that the tools write. Of a larger file, only this much and the size make its version."""


def version_of(file: BufferedReader) -> str:
    """By content, since a checkout that is rebuilt on another worker has new times."""
    size, digest = os.fstat(file.fileno()).st_size, hashlib.sha256()
    for offset in range(0, min(size, FILE_BYTES), limits.MIB):
        digest.update(os.pread(file.fileno(), limits.MIB, offset))
    return f"{size}:{digest.hexdigest()[:16]}"


def version_of_bytes(content: bytes) -> str:
    return f"{len(content)}:{hashlib.sha256(content[:FILE_BYTES]).hexdigest()[:16]}"


def note_seen(bench: Workbench, real: Path, version: str) -> None:
    if real.is_relative_to(bench.root):
        bench.seen[_name(bench, real)] = version


def has_missed_a_change(bench: Workbench, real: Path, version: str) -> bool:
    return bench.seen.get(_name(bench, real), version) != version


def _name(bench: Workbench, real: Path) -> str:
    return printable(str(real.relative_to(bench.root)))
