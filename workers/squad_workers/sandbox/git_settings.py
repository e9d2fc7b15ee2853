"""Brings the user's git settings that run no program and hold no secret into the sandbox, whose home is empty."""

import hashlib
import os
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cachetools import TTLCache

from squad.core.errors import SquadError
from squad.snapshots.git import Git

_CARRIED = (
    r"^((user|author|committer)\.(name|email)|core\.(autocrlf|eol|quotepath|whitespace|excludesfile)"
    r"|init\.defaultbranch|pull\.(rebase|ff)|merge\.(ff|conflictstyle)|rebase\.auto(stash|squash)|safe\.directory)$"
)
_FRESH_SECONDS = 10

GIT_SETTINGS = Path("/dev/squad/git")
"""Where commands see them."""
IN_PLACE = "config-in-place"
"""The same as `config`, for a back end that cannot show the folder at another path."""


class GitSettings:
    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._folder = folder
        self._home = Path(environ.get("HOME") or Path.home())
        self._xdg = Path(environ.get("XDG_CONFIG_HOME") or self._home / ".config")
        self._known: TTLCache[Path, Path] = TTLCache(256, _FRESH_SECONDS)
        self._lock = threading.Lock()

    def for_directory(self, directory: Path) -> Path:
        """A folder to show at GIT_SETTINGS. Its `config` acts as the system's, which any other overrides."""
        with self._lock:
            if not (folder := self._known.get(directory)):
                folder = self._known[directory] = self._write(self._read(directory))
            return folder

    def _read(self, directory: Path) -> list[tuple[str, str]]:
        """Asked in the directory, since an `includeIf` may choose the address by it."""
        git = Git(directory, {"HOME": str(self._home), "XDG_CONFIG_HOME": str(self._xdg)})
        try:
            found = git.fields("config", "-z", "--show-scope", "--get-regexp", _CARRIED, allow=1)
        except SquadError:
            return []
        # Not the repository's own, which git finds anyway, and which a command may have written.
        pairs = zip(found[::2], found[1::2], strict=True)
        settings = [setting.partition("\n") for scope, setting in pairs if scope in ("system", "global")]
        return [(name, value if has_value else "true") for name, has_value, value in settings]

    def _write(self, settings: list[tuple[str, str]]) -> Path:
        ignore_file, ignored = dict(settings).get("core.excludesfile", str(self._xdg / "git/ignore")), b""
        with suppress(OSError):
            if ignore_file.startswith(("/", "~/")):
                ignored = (self._home / ignore_file.removeprefix("~/")).read_bytes()
        folder = self._folder / hashlib.sha256(repr((settings, ignored)).encode()).hexdigest()[:16]
        if not (folder / IN_PLACE).exists():
            folder.mkdir(parents=True, exist_ok=True)
            files = {"ignore": ignored, "config": _config(settings, GIT_SETTINGS), IN_PLACE: _config(settings, folder)}
            for name, content in files.items():
                with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                    file.write(content)
                os.replace(file.name, folder / name)
        return folder


def _config(settings: list[tuple[str, str]], seen_at: Path) -> bytes:
    lines = [_line(*setting) for setting in (*settings, ("core.excludesfile", str(seen_at / "ignore")))]
    return os.fsencode("".join(lines))


def _line(name: str, value: str) -> str:
    section, _, key = name.partition(".")
    quoted = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'[{section}]\n\t{key} = "{quoted}"\n'
