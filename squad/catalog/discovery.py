"""Finds the preset and skill files, and notes what shows that they have changed."""

import os
import time
from collections import deque
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal

from squad.catalog import copilot
from squad.catalog.entries import Problem, Source
from squad.catalog.project import project_folders

Kind = Literal["preset", "skill"]

_SUFFIXES = {"preset": (".md", ".yml", ".yaml"), "skill": (".md",)}
_NOT_ENTRIES = {"readme", "license", "changelog", "contributing", "agents", "claude"}
_SKIPPED_FOLDERS = {"node_modules", "__pycache__"}
MOST_PATHS = 20_000


@dataclass(frozen=True)
class Root:
    kind: Kind
    source: Source
    path: str
    within: tuple[Path, ...] | None = None
    """A server's workspace roots, out of which no link may lead."""


@dataclass(frozen=True)
class Found:
    """A file to parse. While two of these are equal, so are the results."""

    kind: Kind
    source: Source
    path: str
    default_name: str
    stamp: Hashable
    beside: tuple[tuple[str, Hashable], ...] = ()
    """A skill's other files, by relative path, with their stamps."""
    aliases: tuple[str, ...] = ()
    """What it may be called besides its name."""
    is_folder: bool = False


def roots(cwd: str | None, data_dir: str, within: tuple[Path, ...] | None = None) -> list[Root]:
    """The source folders, from the lowest precedence to the highest. Without `cwd`, there are no project folders."""
    folders = [
        Root("preset", "bundled", str(resources.files("squad.presets"))),
        Root("skill", "bundled", str(resources.files("squad.skills"))),
        Root("preset", "global", os.path.join(data_dir, "settings", "agents")),
        Root("skill", "global", os.path.join(data_dir, "settings", "skills")),
    ]
    for folder in project_folders(Path(cwd)) if cwd is not None else ():
        folders.append(Root("skill", "project", os.path.join(folder, ".agents", "skills"), within))
        for owner in (".github", ".claude", ".cline", ".squad"):
            folders.append(Root("preset", "project", os.path.join(folder, owner, "agents"), within))
            folders.append(Root("skill", "project", os.path.join(folder, owner, "skills"), within))
    return folders


def stamp(path: str) -> Hashable:
    """A value that differs once the file, or the folder's list of names, has changed."""
    try:
        status = os.stat(path)
    except OSError:
        return None
    # File times move in ticks, and a second change in the same tick would not show. So a fresh stamp equals no other.
    tick = 0.02 if status.st_ctime_ns % 10**9 else 2
    if abs(time.time() - status.st_ctime) < tick:
        return object()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Search:
    """One pass over a source folder, shallowest files first. What symlinks reach twice is found once."""

    def __init__(self, root: Root) -> None:
        self.root = root
        self.folders: dict[str, Hashable] = {}
        """The stamps of the folders where a new preset or skill could appear."""
        self.problems: list[Problem] = []
        self._seen: set[tuple[int, int]] = set()
        self._paths = 0

    def __iter__(self) -> Iterator[Found]:
        return iter(sorted(self._walk(), key=lambda found: found.path.count(os.sep) - found.is_folder))

    def _walk(self) -> Iterator[Found]:
        pending = deque([self.root.path])
        while pending:
            folder = pending.popleft()
            before = stamp(folder)
            entries = self._list(folder)
            if self.root.kind == "skill" and folder != self.root.path and any(map(_is_skill_file, entries)):
                yield from self._skills_in(Path(folder), entries)
                continue
            self.folders[folder] = before
            for entry in entries:
                if os.path.isdir(entry):
                    pending.append(entry.path)
                elif found := self._file(entry):
                    yield found

    def _file(self, entry: os.DirEntry[str]) -> Found | None:
        stem, suffix = os.path.splitext(entry.name)
        if suffix.lower() not in _SUFFIXES[self.root.kind] or _is_about_the_folder(stem):
            return None
        # A dangling link is passed on, to be reported. A pipe or a device is not, since reading it could hang.
        if (os.path.exists(entry) and not entry.is_file()) or not self._is_new(entry.path):
            return None
        name, aliases = stem, tuple[str, ...]()
        if self.root.kind == "preset" and stem.lower().endswith(copilot.SUFFIX):
            name = stem[: -len(copilot.SUFFIX)]
            aliases = (name, stem)
        elif self.root.path.endswith("/.github/agents"):
            aliases = (name,)
        return Found(self.root.kind, self.root.source, entry.path, name, stamp(entry.path), aliases=aliases)

    def _skills_in(self, folder: Path, entries: list[os.DirEntry[str]]) -> Iterator[Found]:
        """The folder's skill, and those in its sub-folders. Each has all the files below it."""
        mains = {str(folder): next(filter(_is_skill_file, entries)).path}
        stamps: dict[str, Hashable] = {}
        for entry in self._files_below(folder, entries, mains[str(folder)]):
            stamps[entry.path] = stamp(entry.path)
            if _is_skill_file(entry):
                mains.setdefault(os.path.dirname(entry.path), entry.path)
        for home, main in mains.items():
            own = [path for path in stamps if path.startswith(home + os.sep) and path != main]
            beside = tuple((path[len(home) + 1 :], stamps[path]) for path in own)
            yield Found("skill", self.root.source, main, os.path.basename(home), stamp(main), beside, is_folder=True)

    def _files_below(self, folder: Path, entries: list[os.DirEntry[str]], main: str) -> Iterator[os.DirEntry[str]]:
        pending = deque(entry for entry in entries if entry.path != main)
        while pending:
            entry = pending.popleft()
            if entry.is_symlink() and not Path(os.path.realpath(entry)).is_relative_to(os.path.realpath(folder)):
                self._report(entry.path, "This link leads out of the skill's folder, so it is left out.", "warning")
            elif entry.is_dir(follow_symlinks=False):
                pending.extend(self._list(entry.path))
            elif os.path.isfile(entry) and entry.name.isprintable():
                yield entry

    def _list(self, folder: str) -> list[os.DirEntry[str]]:
        if self._paths > MOST_PATHS or not self._is_allowed(folder) or not self._is_new(folder):
            return []
        try:
            with os.scandir(folder) as listing:
                entries = [e for e in listing if not e.name.startswith(".") and e.name not in _SKIPPED_FOLDERS]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            self._report(folder, f"The folder cannot be read: {error.strerror}.", "error")
            return []
        self._paths += len(entries)
        if self._paths > MOST_PATHS:
            self._report(folder, f"The search ends here, at the limit of {MOST_PATHS} paths in one source.", "error")
            return []
        return sorted(filter(self._is_allowed, entries), key=lambda entry: entry.name)

    def _is_allowed(self, path: str | os.DirEntry[str]) -> bool:
        within = self.root.within
        if within is None or any(map(Path(os.path.realpath(path)).is_relative_to, within)):
            return True
        if os.path.lexists(path):
            self._report(os.fspath(path), "This is outside the server's workspace roots, so it is left out.", "warning")
        return False

    def _is_new(self, path: str) -> bool:
        try:
            status = os.stat(path)
        except OSError:
            return True
        known = len(self._seen)
        self._seen.add((status.st_dev, status.st_ino))
        return len(self._seen) > known

    def _report(self, path: str, message: str, severity: Literal["error", "warning"]) -> None:
        self.problems.append(Problem(path=path, line=1, message=message, severity=severity))


def _is_skill_file(entry: os.DirEntry[str]) -> bool:
    return entry.name.lower() == "skill.md" and os.path.isfile(entry)


def _is_about_the_folder(stem: str) -> bool:
    """README in any case or language, and the other customary files in capitals: `changelog.md` can be a skill."""
    first = stem.partition(".")[0]
    return first.lower() == "readme" or (first.isupper() and first.lower() in _NOT_ENTRIES)
