"""Reads the files that a caller attaches to a task or a message."""

import asyncio
import functools
import os
import stat
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

from squad.core import limits, media
from squad.core.attachments import Attached, Upload
from squad.core.errors import InvalidInputError
from squad.sessions.plan import Origin


async def read_attached(paths: Sequence[Path | Upload], origin: Origin) -> list[Attached]:
    if not paths:
        return []
    files = await asyncio.to_thread(lambda: [_read(path, origin) for path in paths])
    if sum(file.attachment["size"] for file in files) > limits.ATTACHED_BYTES:
        most = limits.ATTACHED_BYTES // limits.MIB
        raise InvalidInputError(f"Together the files are over the limit of {most} MiB. Attach fewer.")
    if sum(file.attachment["pages"] for file in files) > limits.PDF_PAGES:
        raise InvalidInputError(f"Together the files have over {limits.PDF_PAGES} pages and images. Attach fewer.")
    return files


def _read(path: Path | Upload, origin: Origin) -> Attached:
    if isinstance(path, Upload):
        return media.attached(path.name, path.data)
    try:
        if origin.roots.folders is not None:
            with origin.roots.open(path, origin.cwd) as file:
                _check_regular(path, os.fstat(file.fileno()))
                return _attached(str(path), file)
        _check_regular(path, found := os.stat(whole := os.path.abspath(os.path.expanduser(path))))
        return _read_version(whole, str(path), (found.st_ino, found.st_ctime_ns, found.st_size))
    except InvalidInputError:
        raise
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not a usable path"
        raise InvalidInputError(f"Cannot attach {str(path)[:200]!r}: {cause}. Check the path.") from None


@functools.lru_cache(limits.ATTACHED_FILES)
def _read_version(path: str, name: str, version: object) -> Attached:
    """Cached, because every item of a batch may have the same files."""
    with open(path, "rb") as file:
        return _attached(name, file)


def _check_regular(path: Path, found: os.stat_result) -> None:
    if not stat.S_ISREG(found.st_mode):
        raise InvalidInputError(f"Cannot attach {str(path)[:200]!r}, which is not a regular file. Name each file.")


def _attached(name: str, file: BinaryIO) -> Attached:
    short = name if len(name) <= limits.NAME_CHARACTERS else Path(name).name
    return media.attached(short, file.read(limits.IMAGE_BYTES + 1))
