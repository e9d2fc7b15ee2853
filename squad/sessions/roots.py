"""The directories whose files a server reads and writes for its callers."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import unquote

from squad.core.errors import InvalidInputError
from squad.snapshots.tracker import Repository


class OutsideRootsError(InvalidInputError):
    pass


@dataclass(frozen=True)
class Roots:
    folders: tuple[Path, ...] | None = None
    """Without symlinks. None is anywhere, for a program that acts for its own user."""

    def holds(self, path: Path) -> bool:
        """`path` has no symlinks."""
        return self.folders is None or any(path.is_relative_to(folder) for folder in self.folders)

    def check(self, path: str | os.PathLike[str], base: Path = Path()) -> None:
        """The answer is the same whether or not the path exists, and never says where a link leads."""
        if self.folders is not None:
            self._resolve(path, base)

    def check_url(self, repo: str) -> None:
        """Only one that names a directory is held to the roots."""
        if repo.startswith("/"):
            self.check(repo)
        elif url := re.fullmatch(r"file://[^/]*(.*)", unquote(repo), re.DOTALL):
            self.check(url[1] or "/")

    def open(self, path: Path, base: Path) -> BinaryIO:
        """It follows no link on the way, since an agent may put one there after the check."""
        *folders, name = self._resolve(path, base).parts
        descriptor = os.open("/", os.O_RDONLY)
        try:
            for folder in folders[1:]:
                flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
                descriptor, outer = os.open(folder, flags, dir_fd=descriptor), descriptor
                os.close(outer)
            extra = os.O_NOFOLLOW | os.O_NONBLOCK
            return open(name, "rb", opener=lambda file, flags: os.open(file, flags | extra, dir_fd=descriptor))
        finally:
            os.close(descriptor)

    def repository(self, directory: Path) -> Repository:
        """The one around `directory`. Git reads all of it, and whatever its `.git` leads to. It blocks."""
        self.check(directory)
        repository = Repository.around(directory)
        if self.folders is not None and not self._holds_all_of(repository):
            raise self._refusal(f"Part of the git repository around {str(directory)[:200]!r}")
        return repository

    def _holds_all_of(self, repository: Repository) -> bool:
        root, git = repository
        own, common = (_real(root / git.line("rev-parse", flag)) for flag in ("--git-dir", "--git-common-dir"))
        pointer = own / "gitdir"
        # A linked worktree is known by its repository's naming it, which nobody inside the roots can arrange.
        is_linked = own.parent == common / "worktrees" and pointer.is_file()
        is_linked = is_linked and _real(own / os.fsdecode(pointer.read_bytes()).rstrip("\n")).parent == root
        stores = Roots((*(self.folders or ()), *([common] if is_linked else [])))
        counts = git.line("-c", "core.quotePath=false", "count-objects", "-v")
        folders = {own, common, *(root / each for each in re.findall(r"^alternate: (.*)", counts, re.M))}
        places = itertools.chain(folders, *map(_links_in, folders))
        # Git quotes a path that has odd characters, and so it would not be found here.
        return self.holds(root) and '"' not in counts and all(stores.holds(_real(place)) for place in places)

    def _resolve(self, path: str | os.PathLike[str], base: Path) -> Path:
        try:
            real = _real(base / os.path.expanduser(path))
        except (ValueError, OSError):
            raise InvalidInputError(f"{os.fspath(path)[:200]!r} is not a usable path. Name another.") from None
        if not self.holds(real):
            raise self._refusal(repr(os.fspath(path)[:200]))
        return real

    def _refusal(self, what: str) -> OutsideRootsError:
        listed = ", ".join(map(str, self.folders or ())) or "it has none"
        return OutsideRootsError(
            f"{what} is outside this server's workspace roots ({listed}). "
            "Stay inside them, or have the operator add to SQUAD_WORKSPACE_ROOTS."
        )


def _links_in(top: Path, folder: str | None = None) -> Iterator[Path]:
    """Hooks are often links to elsewhere, and squad runs none."""
    with suppress(FileNotFoundError), os.scandir(folder or top) as entries:
        for entry in entries:
            if entry.path == f"{top}/hooks":
                continue
            if entry.is_symlink():
                yield Path(entry)
            elif entry.is_dir():
                yield from _links_in(top, entry.path)


def _real(path: Path) -> Path:
    # At a loop of links, realpath tidies the rest of the path without following the links in it.
    first = os.path.realpath(path)
    if os.path.realpath(first) != first:
        raise InvalidInputError(f"{str(path)[:200]!r} has a loop of symlinks. Name another path.")
    return Path(first)
