"""What git needs in order to work in a workspace, and what a command must not change there."""

import os
from collections.abc import Iterator
from pathlib import Path

from squad_workers.sandbox import git_directories

# These name programs for git to run, which it would do later and outside the sandbox, or lead to files that do.
_PROTECTED = ("config", "hooks", "config.worktree", "modules", "worktrees", "commondir", "gitdir")


def top_of(directory: Path) -> Path | None:
    return next((folder for folder in (directory, *directory.parents) if os.path.lexists(folder / ".git")), None)


def data_folders(top: Path, workspace: Path) -> list[Path]:
    """Those outside the workspace that git has to read."""
    linked = git_directories.linked(top, workspace)
    lenders = git_directories.borrowed(linked or top / ".git")
    return [*([linked] if linked else []), *(each for each in lenders if not each.is_relative_to(workspace))]


def protected(workspace: Path) -> Iterator[Path]:
    """What stays read-only in a workspace that may be written.

    No git directory but its own `.git` is ever writable. Guarding single files there would not do: a commit needs to
    make new ones, so it could make `commondir`, and to write the index, which can send git into a nested repository.
    """
    git = workspace / ".git"
    if git.is_symlink() or not git.exists():
        return
    parts = [git / name for name in _PROTECTED]
    if any(part.is_symlink() for part in parts) or not (git / "config").is_file():
        yield git
        return
    # Only what exists can be made read-only.
    if not (git / "hooks").exists():
        (git / "hooks").mkdir(exist_ok=True)
    if not (git / "config.worktree").exists() and b"worktreeconfig" in (git / "config").read_bytes().lower():
        (git / "config.worktree").touch()
    yield from (part for part in parts if part.exists())
