"""Finds the folders outside a workspace in which its repository keeps data.

A command may have written the file that names such a folder, so each needs some proof that it belongs to the workspace.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from squad.core.errors import SquadError
from squad.snapshots.git import HERMETIC, Git
from squad_workers.sandbox.mounts import real

_POINTER_CHARACTERS = 8192
_FILES_TO_TRY = 500
# A proof takes time, and that of a separate git directory fades as the files are edited.
_proven: set[tuple[Path, Path]] = set()


class Linked(NamedTuple):
    common: Path
    """Holds the objects, refs and settings."""
    own: Path
    """Holds HEAD and the index. Only a linked worktree's differs from `common`."""


def linked(top: Path, workspace: Path) -> Linked | None:
    """For a linked worktree, a submodule, or a repository made with --separate-git-dir."""
    if not (pointer := _read(top / ".git")).startswith("gitdir: "):
        return None
    own = real(top / pointer.removeprefix("gitdir: "))
    if own.is_relative_to(workspace):
        return None
    if own.parent.name == "worktrees" and real(own / _read(own / "gitdir")) == top / ".git":
        return Linked(own.parent.parent, own) if is_git_directory(own.parent.parent) else None
    if not is_git_directory(own):
        return None
    # A sparse checkout moves this setting to the second file.
    lines = [line for name in ("config", "config.worktree") for line in _read(own / name).splitlines()]
    settings = (line.partition("=") for line in lines)
    if any(key.strip() == "worktree" and real(own / value.strip().strip('"')) == top for key, _, value in settings):
        return Linked(own, own)
    if (top, own) in _proven or _has_indexed(own, top) or _is_new(own):
        _proven.add((top, own))
        return Linked(own, own)
    return None


def borrowed(common: Path) -> list[Path]:
    """The object folders that a clone made with --shared or --reference reads."""
    folders = [common / "objects"]
    for borrower in folders:
        for line in _read(borrower / "info/alternates").splitlines():
            if (lender := real(borrower / line)) not in folders and _has_first_commit(lender, common):
                folders.append(lender)
    return folders[1:]


def is_git_directory(folder: Path) -> bool:
    """By what git itself looks for, since bare repositories and the targets of `.git` links go by other names."""
    return all(os.path.exists(folder / name) for name in ("HEAD", "objects", "refs"))


def _has_indexed(git: Path, top: Path) -> bool:
    """A separate git directory does not name its files' folder. Its index has their inodes and times of change."""
    with suppress(OSError):
        index = (git / "index").read_bytes() if (git / "index").is_file() else b""
        for file in islice(_files(top), _FILES_TO_TRY):
            facts = file.lstat()
            changed, inode = (struct.pack(">I", int(number) % 2**32) for number in (facts.st_ctime, facts.st_ino))
            if re.search(re.escape(changed) + b".{16}" + re.escape(inode), index, re.DOTALL):
                return True
    return False


def _is_new(git: Path) -> bool:
    """Nothing has been added yet, so there is no index to go by, and nothing to give away."""
    is_separate = git.name != ".git" and "bare = false" in _read(git / "config")
    return is_separate and "[remote" not in _read(git / "config") and not any(_files(git / "objects"))


def _has_first_commit(lender: Path, common: Path) -> bool:
    if (common, lender) not in _proven and lender.name == "objects" and is_git_directory(lender.parent):
        offline = {**HERMETIC, "GIT_ALLOW_PROTOCOL": "none"}
        borrowers, lenders = (Git(git, offline | {"GIT_DIR": str(git)}) for git in (common, lender.parent))
        with suppress(SquadError):
            if any(map(lenders.has, borrowers.line("rev-list", "--max-parents=0", "--max-count=5", "--all").split())):
                _proven.add((common, lender))
    return (common, lender) in _proven


def _files(top: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        yield from (Path(parent, name) for name in files)


def _read(file: Path) -> str:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with file.open(errors="surrogateescape") as text:
        return text.read(_POINTER_CHARACTERS).replace("\0", "").strip()
