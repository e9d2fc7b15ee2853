"""How far up from a working directory the project's own files are sought."""

import os
from pathlib import Path


def project_folders(directory: Path) -> list[Path]:
    """From the top of the repository down to `directory`. A repository of dotfiles in the home folder is no project."""
    folders, home = [directory, *directory.parents], Path(os.path.realpath(os.path.expanduser("~")))
    depth = next((index for index, folder in enumerate(folders) if os.path.exists(f"{folder}/.git")), 0)
    return [directory] if depth and home.is_relative_to(folders[depth]) else folders[depth::-1]
