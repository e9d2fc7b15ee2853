"""Runs git. Every call blocks, so on an event loop it belongs in a thread."""

import os
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from squad.core.errors import InvalidInputError, SettingsError, SquadError
from squad.core.limits import shorten

_TIMEOUT_SECONDS = 900
_LONGEST_ARGUMENT = 32_000
"""In characters. Linux takes 128 KiB."""
# Inside a hook, these would point every call at the hook's repository.
_LOCATIONS = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
_SETTINGS = ("core.fsmonitor=false", f"core.hooksPath={os.devnull}", "core.splitIndex=false", "core.safecrlf=false")
_OPTIONS = tuple(part for setting in _SETTINGS for part in ("-c", setting))

HERMETIC = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "XDG_CONFIG_HOME": os.devnull}
"""No machine's own settings, so that a checkout is the same on every worker."""


class GitError(SquadError):
    def __init__(self, command: str, status: int, complaint: str) -> None:
        self.status, self.complaint = status, shorten(complaint, 400)
        super().__init__(f"git {command} failed: {self.complaint}")


def path_list(paths: Iterable[str]) -> bytes:
    """The input of a command that was given -z."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


@dataclass(frozen=True)
class Git:
    directory: Path
    variables: Mapping[str, str] = field(default_factory=dict)

    def run(self, *arguments: str | Path, stdin: bytes = b"", allow: int = 0) -> bytes:
        """`allow` is a second exit status that is no error."""
        if odd := next((each for each in map(str, arguments) if "\0" in each or len(each) > _LONGEST_ARGUMENT), None):
            raise InvalidInputError(f"{odd[:80]!r} is too long for git, or holds a NUL. Give another name.")
        inherited = {name: value for name, value in os.environ.items() if name not in _LOCATIONS}
        try:
            done = subprocess.run(
                ["git", *_OPTIONS, *arguments],
                cwd=self.directory,
                env={**inherited, "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C", **self.variables},
                input=stdin,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                # No terminal, so that ssh cannot wait for an answer on one.
                start_new_session=True,
            )
        except FileNotFoundError as error:
            raise SettingsError(f"Isolation needs git 2.38 or later, but {error.filename} was not found.") from None
        except subprocess.TimeoutExpired:
            raise GitError(str(arguments[0]), -1, f"it took more than {_TIMEOUT_SECONDS} s") from None
        if done.returncode not in (0, allow):
            raise GitError(str(arguments[0]), done.returncode, done.stderr.decode(errors="replace"))
        return done.stdout

    def line(self, *arguments: str | Path, stdin: bytes = b"", allow: int = 0) -> str:
        return os.fsdecode(self.run(*arguments, stdin=stdin, allow=allow)).removesuffix("\n")

    def fields(self, *arguments: str | Path, allow: int = 0) -> list[str]:
        """The output of a command that was given -z."""
        return [os.fsdecode(part) for part in self.run(*arguments, allow=allow).split(b"\0") if part]

    def find(self, revision: str) -> str | None:
        return self.line("rev-parse", "--quiet", "--verify", "--end-of-options", revision, allow=1) or None

    def has(self, object_id: str) -> bool:
        return self.find(f"{object_id}^{{object}}") is not None

    def pack(self, tip: str, without: str | None = None, *, is_thin: bool = False) -> bytes:
        """The objects of one commit or tree, without history, and without those of another tree.

        A thin pack holds only how a file differs from the one in that tree, which its reader must therefore have.
        """
        objects = self.run("rev-list", "--objects", "--no-walk", tip, *([f"^{without}"] if without else []), "--")
        bases = f"-{without}\n".encode() if is_thin else b""
        return self.run("pack-objects", "--stdout", "--quiet", stdin=bases + objects)

    def add_pack(self, pack: bytes) -> str:
        """Returns the hash in its files' names."""
        return self.line("index-pack", "--stdin", "--fix-thin", stdin=pack).split()[1]
