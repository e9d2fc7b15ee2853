"""A directory that the worker shares with the producer, at the same path."""

import os
from collections.abc import Sequence
from pathlib import Path

from squad.errors import SettingsError


def shared_directory(path: str, roots: Sequence[str]) -> Path:
    directory = Path(os.path.realpath(path))
    if roots and not any(directory.is_relative_to(os.path.realpath(root)) for root in roots):
        raise SettingsError(
            f"The directory {path} is outside this worker's SQUAD_WORKSPACE_ROOTS ({', '.join(roots)}). "
            "Work in one of those, or have the operator add it."
        )
    if not directory.is_dir():
        raise SettingsError(f"The directory {path} does not exist on the worker. Mount it there at the same path.")
    return directory
