"""Turns a model's path into a real one inside the workspace, and opens it safely."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import Annotated

from pydantic import Field

from squad.core.tool import ToolError
from squad_workers.sandbox.git_directories import is_git_directory
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.scan import open_exactly

PathText = Annotated[str, Field(max_length=4096, description="Relative to the workspace, or absolute and inside it.")]


@contextmanager
def explained(path: str) -> Iterator[None]:
    """Report the system's refusals to the model."""
    try:
        yield
    except FileNotFoundError:
        raise ToolError(f"{path!r} does not exist. Use list_files to find the right path.") from None
    except OSError as error:
        raise ToolError(f"Cannot use {path!r}: {error.strerror or error}.") from None


def locate(bench: Workbench, path: str) -> Path:
    """The path with every symlink followed. It need not exist."""
    try:
        real = Path(os.path.realpath(bench.root / path))
    except ValueError:
        raise ToolError(f"{path!r} is not a valid path.") from None
    # At a loop, realpath gives up and leaves the rest of the path's links unfollowed.
    if any(os.path.islink(step) for step in (real, *real.parents)):
        raise ToolError(f"{path!r} goes through a loop of symlinks. Use the file's real path.")
    if not real.is_relative_to(bench.root):
        raise ToolError(f"{path!r} leads outside the workspace. Use a path inside {bench.root}.")
    if any(map(real.is_relative_to, bench.hidden)):
        raise ToolError(f"{path!r} may hold credentials, so the sandbox hides it. Do without it.")
    return real


def locate_for_writing(bench: Workbench, path: str) -> Path:
    real = locate(bench, path)
    inner = real.relative_to(bench.root)
    named_git = any(part.casefold() == ".git" for part in inner.parts)
    if named_git or any(is_git_directory(bench.root / folder) for folder in inner.parents):
        raise ToolError(f"{path!r} is in git's own directory, whose hooks and settings run programs. Leave it to git.")
    if path.endswith("/"):
        raise ToolError(f"{path!r} names a folder. Name a file; its folders are made as needed.")
    return real


def open_regular(real: Path, path: str) -> BufferedReader:
    mode = real.stat().st_mode
    if stat.S_ISDIR(mode):
        raise ToolError(f"{path!r} is a folder. Use list_files to see what it holds.")
    if not stat.S_ISREG(mode):
        raise ToolError(f"{path!r} is a pipe, socket or device, not a regular file.")
    return open(str(real), "rb", opener=open_exactly)


def open_folder(real: Path) -> int:
    """A descriptor for the folder, which is made if it is missing. No symlink is followed on the way."""
    if real.is_dir():
        return open_exactly(str(real), os.O_RDONLY | os.O_DIRECTORY)
    parent = open_folder(real.parent)
    try:
        with suppress(FileExistsError):
            os.mkdir(real.name, dir_fd=parent)
        return os.open(real.name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    finally:
        os.close(parent)
