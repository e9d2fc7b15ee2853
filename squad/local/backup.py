"""Copies what local mode has stored to a folder, and back. docs/backups.md has the reasons for the order."""

import asyncio
import fcntl
import hashlib
import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from squad.core.errors import SettingsError
from squad.local.environment import kept_secret
from squad.local.stack import LocalStack
from squad.store import snapshot

_SNAPSHOT = "redis.rdb"
_CHECKSUMS = "checksums.json"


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
            _fill_backup(stack, copy := Path(unfinished, "backup"))
            os.sync()
            copy.rename(folder)
    except OSError as error:
        raise SettingsError(f"Cannot back up to {folder} ({error}). Name a writable place that has room.") from None


def restore_backup(folder: Path, home: Path) -> None:
    """Only to an empty home, so that nothing is overwritten, and no process of the old one is left."""
    try:
        if home.exists() and any(home.iterdir()):
            raise SettingsError(
                f"{home} is not empty. Run `squad down` and move that folder away, or set SQUAD_HOME to a new one."
            )
        _check_whole(folder)
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="unfinished-", dir=home) as unfinished:
            _fill_home(folder, copy := Path(unfinished))
            os.sync()
            # Redis's first: that fails if a command has started one here meanwhile.
            for name in ("redis", "run", "archive"):
                (copy / name).rename(home / name)
    except OSError as error:
        raise SettingsError(
            f"Cannot restore to {home} ({error}). Set SQUAD_HOME to a new, writable folder that has room."
        ) from None


def _fill_backup(stack: LocalStack, copy: Path) -> None:
    copy.mkdir(mode=0o700)
    # The names of the queues come from it, so with another, no worker would take the unfinished sessions.
    (copy / "secret").write_text(kept_secret(stack.home / "run" / "secret"))
    _add_files(stack.home / "archive", copy / "archive")
    with (stack.home / "run" / "backup.lock").open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        asyncio.run(snapshot.save_snapshot(stack.address))
        shutil.move(stack.home / "redis" / snapshot.FILE, copy / _SNAPSHOT)
    _add_files(stack.home / "archive", copy / "archive")
    checksums = {str(path.relative_to(copy)): _checksum(path) for path in copy.rglob("*") if path.is_file()}
    (copy / _CHECKSUMS).write_text(json.dumps(checksums, indent=1))


def _fill_home(backup: Path, home: Path) -> None:
    for name in ("redis", "run", "archive"):
        (home / name).mkdir(mode=0o700)
    # Under another name, a Redis with an append-only file would ignore it and start empty.
    shutil.copyfile(backup / _SNAPSHOT, home / "redis" / "appendonly.aof")
    (home / "run" / "secret").symlink_to((backup / "secret").read_text())
    _add_files(backup / "archive", home / "archive")


def _check_whole(backup: Path) -> None:
    try:
        checksums = json.loads((backup / _CHECKSUMS).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        checksums = None
    if not isinstance(checksums, dict) or _SNAPSHOT not in checksums:
        raise SettingsError(f"{backup} has no valid {_CHECKSUMS}. Name a folder that `squad backup` made.")
    for name, checksum in checksums.items():
        if not (path := backup / name).is_file() or _checksum(path) != checksum:
            raise SettingsError(f"{path} is missing or damaged, so nothing was restored. Use another backup.")


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
