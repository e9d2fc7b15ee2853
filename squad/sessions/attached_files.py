"""Reads the files that a caller attaches to a task or a message."""

import asyncio
import functools
import os
import stat
from collections.abc import Sequence
from pathlib import Path

from squad.core import limits, media
from squad.core.attachments import Attached
from squad.core.errors import InvalidInputError


async def read_attached(paths: Sequence[Path]) -> list[Attached]:
    if not paths:
        return []
    files = await asyncio.to_thread(lambda: [_read(path) for path in paths])
    if sum(file.attachment["size"] for file in files) > limits.ATTACHED_BYTES:
        most = limits.ATTACHED_BYTES // limits.MIB
        raise InvalidInputError(f"Together the files are over the limit of {most} MiB. Attach fewer.")
    if sum(file.attachment["pages"] for file in files) > limits.PDF_PAGES:
        raise InvalidInputError(f"Together the files have over {limits.PDF_PAGES} pages and images. Attach fewer.")
    return files


def _read(path: Path) -> Attached:
    try:
        found = os.stat(whole := os.path.abspath(os.path.expanduser(path)))
        if not stat.S_ISREG(found.st_mode):
            raise InvalidInputError(f"Cannot attach {str(path)[:200]!r}, which is not a regular file. Name each file.")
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
        return media.attached(
            name if len(name) <= limits.NAME_CHARACTERS else Path(name).name, file.read(limits.IMAGE_BYTES + 1)
        )
