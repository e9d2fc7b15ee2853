"""A directory that the worker shares with the producer, at the same path."""

import os
from collections.abc import Sequence
from pathlib import Path

from squad.core.errors import SettingsError


def check_root(path: str, roots: Sequence[str]) -> None:
    if roots and not any(Path(os.path.realpath(path)).is_relative_to(os.path.realpath(root)) for root in roots):
        raise SettingsError(
            f"The directory {path} is outside this worker's SQUAD_WORKSPACE_ROOTS ({', '.join(roots)}). "
            'Work in one of those, have the operator add it, or send the files along with isolation="worktree".'
        )


def shared_directory(path: str, roots: Sequence[str]) -> Path:
    directory = Path(os.path.realpath(path))
    check_root(path, roots)
    if not directory.is_dir():
        raise SettingsError(
            f"The directory {path} does not exist on the worker. Mount it there at the same path, "
            'or send the files along with isolation="worktree".'
        )
    return directory
