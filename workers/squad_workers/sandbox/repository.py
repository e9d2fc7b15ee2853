"""What git needs in order to work in a workspace, and what a command must not change there."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from squad_workers.sandbox import git_directories
from squad_workers.sandbox.mounts import Mount, in_place

# These name programs for git to run, which it would do later and outside the sandbox, or lead to files that do.
_PROTECTED = ("config", "hooks", "config.worktree", "modules", "worktrees", "commondir", "gitdir")


def top_of(directory: Path) -> Path | None:
    return next((folder for folder in (directory, *directory.parents) if os.path.lexists(folder / ".git")), None)


def data_folders(top: Path, workspace: Path) -> list[Path]:
    """Those outside the workspace that git has to read."""
    linked = git_directories.linked(top, workspace)
    lenders = git_directories.borrowed(linked.common if linked else top / ".git")
    return [*([linked.common] if linked else []), *(each for each in lenders if not each.is_relative_to(workspace))]


def for_commits(workspace: Path, readable: Sequence[Path]) -> Iterator[Mount]:
    """For a workspace that may be written. A git directory elsewhere opens only if it is among `readable`."""
    git = workspace / ".git"
    if git.is_symlink() or not git.exists():
        return
    if git.is_dir():
        yield from _protections(git, git)
        return
    yield in_place("read", git)
    if (linked := git_directories.linked(workspace, workspace)) and linked.common in readable:
        common, own = linked
        if own == common:
            yield from _opened(common, common)
            return
        # The main worktree's state is not this workspace's to change, and neither are its submodules.
        yield in_place("write", common)
        yield from _protections(common, common, with_submodules=False)
        yield from (in_place("read", common / name) for name in ("HEAD", "index") if _is_plain_file(common / name))
        yield from _opened(own, common)


def _opened(git: Path, common: Path) -> Iterator[Mount]:
    yield in_place("write", git)
    yield from _protections(git, common)


def _protections(git: Path, common: Path, *, with_submodules: bool = True) -> Iterator[Mount]:
    parts = [git / name for name in _PROTECTED]
    if any(part.is_symlink() for part in parts) or not (common / "config").is_file():
        yield in_place("read", git)
        return
    # Only what exists can be made read-only.
    if git == common and not os.path.lexists(git / "hooks"):
        (git / "hooks").mkdir(exist_ok=True)
    if not (git / "config.worktree").exists() and b"worktreeconfig" in (common / "config").read_bytes().lower():
        (git / "config.worktree").touch()
    yield from (in_place("read", part) for part in parts if part.exists())
    for submodule in _submodules(git / "modules") if with_submodules else ():
        yield from _opened(submodule, submodule)


def _submodules(modules: Path) -> Iterator[Path]:
    for parent, folders, _ in os.walk(modules):
        if git_directories.is_git_directory(Path(parent)):
            folders.clear()
            yield Path(parent)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()
