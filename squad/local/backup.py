"""Copies what local mode has stored into a folder that can serve as a SQUAD_HOME. docs/backups.md has the reasons."""

import asyncio
import fcntl
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from squad.core.errors import SettingsError
from squad.local.environment import kept_secret
from squad.local.stack import LocalStack
from squad.store import snapshot


def back_up(stack: LocalStack, folder: Path) -> None:
    """The folder appears only once it is complete."""
    if os.path.lexists(folder):
        raise SettingsError(f"{folder} exists already. Name a new folder for each backup.")
    if folder.resolve().is_relative_to(stack.home.resolve()):
        raise SettingsError(f"{folder} is inside SQUAD_HOME, and would be lost with it. Name a folder elsewhere.")
    if not (stack.home / "redis").is_dir():
        raise SettingsError(f"Nothing is stored in {stack.home}. Set SQUAD_HOME to the folder to back up.")
    asyncio.run(stack.ensure_redis())
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=folder.parent) as unfinished:
            _fill(stack, copy := Path(unfinished, "home"))
            copy.rename(folder)
    except OSError as error:
        raise SettingsError(f"Cannot back up to {folder} ({error}). Name a writable place that has room.") from None


def _fill(stack: LocalStack, copy: Path) -> None:
    for folder in (copy, copy / "redis", copy / "run"):
        folder.mkdir(mode=0o700)
    # The names of the queues come from it, so with another, no worker would take the unfinished sessions.
    (copy / "run" / "secret").symlink_to(kept_secret(stack.home / "run" / "secret"))
    _add_files(stack.home / "archive", copy / "archive")
    with (stack.home / "run" / "backup.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        asyncio.run(snapshot.save_snapshot(stack.address))
        # Under its own name, a Redis with an append-only file would ignore it and start empty.
        shutil.move(stack.home / "redis" / snapshot.FILE, copy / "redis" / "appendonly.aof")
    _add_files(stack.home / "archive", copy / "archive")


def _add_files(source: Path, target: Path) -> None:
    """An archive's files never change, but a worker may remove one at any moment."""
    with suppress(FileNotFoundError):
        entries = list(source.iterdir())
        target.mkdir(mode=0o700, exist_ok=True)
        for entry in entries:
            if entry.is_dir():
                _add_files(entry, target / entry.name)
            elif not (target / entry.name).exists():
                with suppress(FileNotFoundError):
                    shutil.copyfile(entry, target / entry.name)
