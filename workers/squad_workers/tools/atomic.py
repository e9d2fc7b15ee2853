"""Changes a file all at once or not at all."""

import asyncio
import os
import secrets
import stat
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from squad_workers.processes.shield import see_through
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.paths import explained, locate_for_writing, open_folder
from squad_workers.tools.versions import note_seen, version_of_bytes


class Changed(NamedTuple):
    content: bytes
    message: str
    is_known: bool = True
    """Whether the agent counts as having seen the file as it now is."""


Change = Callable[[Path], Changed]
"""It is given the real path."""

_LOCKS = tuple(threading.Lock() for _ in range(64))


async def change_file(bench: Workbench, path: str, change: Change) -> str:
    """If cancelled, this still waits until the write has happened or no longer can."""
    cancelled = threading.Event()

    def guard() -> None:
        if cancelled.is_set():
            raise InterruptedError("The write was cancelled.")
        bench.guard()

    def write() -> str:
        with explained(path):
            real = locate_for_writing(bench, path)
        with _LOCKS[hash(str(real).casefold()) % len(_LOCKS)]:
            with explained(path):
                content, message, is_known = change(real)
            replace(real, path, content, guard)
        if is_known:
            note_seen(bench, real, version_of_bytes(content))
        return message

    return await see_through(asyncio.get_running_loop().run_in_executor(None, write), cancelled.set)


def replace(real: Path, path: str, content: bytes, guard: Callable[[], None]) -> None:
    """`guard` is called outside `explained`, so that even an OSError from it propagates."""
    if not os.path.isdir(real.parent):
        guard()
    with explained(path):
        folder = open_folder(real.parent)
    draft = f".squad-{secrets.token_hex(8)}.tmp"
    try:
        with explained(path):
            write_draft(folder, draft, real.name, content)
        guard()
        with explained(path):
            os.replace(draft, real.name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=folder)
        raise
    finally:
        os.close(folder)


def write_draft(folder: int, draft: str, name: str, content: bytes) -> None:
    old = None
    with suppress(FileNotFoundError):
        old = os.stat(name, dir_fd=folder, follow_symlinks=False)
    with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else 0o666, dir_fd=folder)) as file:
        file.write(content)
        file.flush()
        if old:
            with suppress(OSError):  # Only root may give a file away.
                os.fchown(file.fileno(), old.st_uid, old.st_gid)
            os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
        os.fsync(file.fileno())
