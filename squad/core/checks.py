"""What the options of a check may hold."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

CHECK_TRIES = 3


def checked_command(command: str) -> str:
    if not command.strip() or "\0" in command:
        raise ValueError("give a shell command, such as `pytest -q`")
    return command


def checked_glob(glob: str) -> str:
    if (
        not glob.strip()
        or len(glob) > 1000
        or not glob.isprintable()
        or glob.startswith("/")
        or ".." in glob.split("/")
    ):
        raise ValueError("give a glob inside the session's directory, such as tests/**")
    if glob.startswith(("!", "#")):
        raise ValueError(f"a glob names files to protect. If their names begin with {glob[0]}, put a \\ before it")
    matcher([glob])
    return glob


def matcher(globs: Iterable[str]) -> "GitIgnoreSpec":
    """The globs read as lines of a .gitignore do."""
    from pathspec import GitIgnoreSpec  # Here, since few sessions protect anything.

    anchored = (glob.removeprefix(".") if glob.startswith("./") else glob for glob in globs)
    return GitIgnoreSpec.from_lines("**" if glob in (".", "/") else glob for glob in anchored)
