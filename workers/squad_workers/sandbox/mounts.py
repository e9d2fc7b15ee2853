"""Turns a list of what a command sees into bubblewrap's arguments."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from squad.core.errors import SettingsError


class Mount(NamedTuple):
    kind: Literal["read", "write", "layer", "hide", "link"]
    source: Path
    target: Path


def in_place(kind: Literal["read", "write", "layer"], path: Path) -> Mount:
    return Mount(kind, path, path)


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def is_within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.parts[: len(folder.parts)] == folder.parts for folder in folders)


def arguments(mounts: Iterable[Mount], hidden: Iterable[Path], layer: Sequence[str] = ()) -> list[str]:
    """The deepest mount decides what a path shows. Of two at one place, the later does, and hiding beats both.

    `layer` has the arguments for the mount of that kind.
    """
    table = {mount.target: mount for mount in mounts}
    table |= {mask.target: mask for path in hidden for mask in _masks(path, table)}
    for mask in [mount for mount in table.values() if mount.kind == "hide"]:
        if (outer := _outer(mask.target, table)) and outer.kind == "hide":
            del table[mask.target]
    table |= {pin.target: pin for mount in table.values() for pin in _pins(mount, table)}
    ordered = sorted(table.values(), key=lambda mount: len(mount.target.parts))
    # Last, because deeper mounts need their places made first.
    sealed = [mount.target for mount in ordered if mount.kind == "hide" and mount.source.is_dir()]
    seals = [word for folder in (*sealed, Path("/")) for word in ("--remount-ro", str(folder))]
    return [word for mount in ordered for word in (layer if mount.kind == "layer" else _words(mount))] + seals


def _outer(target: Path, table: dict[Path, Mount]) -> Mount | None:
    return next((table[folder] for folder in target.parents if folder in table), None)


def _masks(path: Path, table: dict[Path, Mount]) -> Iterator[Mount]:
    for mount in table.values():
        if mount.kind != "link" and is_within(path, [mount.source]):
            yield Mount("hide", path, mount.target / path.relative_to(mount.source))


def _pins(mount: Mount, table: dict[Path, Mount]) -> Iterator[Mount]:
    """A mount point cannot be renamed. Without these, moving a parent would uncover a path for the next command."""
    outer = _outer(mount.target, table)
    if not outer or outer.kind != "write":
        return
    inner = mount.target.relative_to(outer.target)
    if real(outer.source / inner) != outer.source / inner:
        raise SettingsError(f"The sandbox cannot be built, as {mount.target} goes through a symlink. Remove the link.")
    (outer.source / inner).parent.mkdir(parents=True, exist_ok=True)
    for folder in inner.parents[:-1]:
        yield Mount("write", outer.source / folder, outer.target / folder)


def _words(mount: Mount) -> tuple[str, ...]:
    if mount.kind == "hide":
        return ("--tmpfs", str(mount.target)) if mount.source.is_dir() else ("--ro-bind", os.devnull, str(mount.target))
    option = {"read": "--ro-bind", "write": "--bind", "link": "--symlink"}[mount.kind]
    return option, str(mount.source), str(mount.target)
