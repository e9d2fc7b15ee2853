"""What git needs in order to work in a workspace, and what a command must not change there."""

import os
from collections.abc import Iterator
from pathlib import Path

from squad_workers.sandbox.mounts import real

_POINTER_CHARACTERS = 8192


def top_of(directory: Path) -> Path | None:
    return next((folder for folder in (directory, *directory.parents) if os.path.lexists(folder / ".git")), None)


def linked_git_directory(top: Path, workspace: Path) -> Path | None:
    """That of a linked worktree or a submodule. It must point back, as a command may have written the `.git` file."""
    if not (pointer := _read(top / ".git")).startswith("gitdir: "):
        return None
    own = real(top / pointer.removeprefix("gitdir: "))
    if own.is_relative_to(workspace):
        return None
    if own.parent.name == "worktrees" and real(own / _read(own / "gitdir")) == top / ".git":
        return own.parent.parent
    settings = (line.partition("=") for line in _read(own / "config").splitlines())
    is_ours = any(key.strip() == "worktree" and real(own / value.strip()) == top for key, _, value in settings)
    return own if is_ours else None


def protected(workspace: Path) -> Iterator[Path]:
    """The files that name programs for git to run, which it would do later and outside the sandbox."""
    git = workspace / ".git"
    if git.is_symlink() or not git.exists():
        return
    if git.is_dir() and (git / "config").is_file() and not os.path.lexists(git / "hooks"):
        (git / "hooks").mkdir(exist_ok=True)
    parts = [git / name for name in ("config", "hooks", "config.worktree", "modules", "worktrees")]
    if any(part.is_symlink() for part in parts) or not parts[0].is_file():
        yield git
    else:
        yield from (part for part in parts if part.exists())


def _read(file: Path) -> str:
    if not os.path.isfile(file) or not os.access(file, os.R_OK):
        return ""
    with file.open(errors="surrogateescape") as text:
        return text.read(_POINTER_CHARACTERS).replace("\0", "").strip()
