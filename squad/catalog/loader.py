"""Keeps each project's catalog current, at a cost for each call that does not grow with the number of files."""

import os
import threading
import time
from collections.abc import Hashable
from functools import lru_cache
from pathlib import Path

from squad.catalog.catalog import Catalog, Shelf
from squad.catalog.discovery import Found, Root, Search, roots, stamp
from squad.catalog.entries import Parsed, Preset, Problem, Skill
from squad.catalog.parser import parse

RECHECK_SECONDS = 2.0


def load_catalog(
    cwd: Path, project_files: bool, wanted: str | None = None, within: tuple[Path, ...] | None = None
) -> Catalog:
    """The catalog for `cwd`: the same object for as long as nothing changes.

    A new or removed preset or skill, and an edit to the preset named `wanted`, show at once. Any other edit shows
    within RECHECK_SECONDS. A project's file that is not `within` one of those folders is left out.
    """
    data_dir = os.path.abspath(os.path.expanduser(os.environ.get("CLINE_DATA_DIR") or "~/.cline/data"))
    return _watcher(os.path.abspath(cwd) if project_files else None, data_dir, within, os.getpid()).current(wanted)


@lru_cache(maxsize=32)
def _watcher(cwd: str | None, data_dir: str, within: tuple[Path, ...] | None, pid: int) -> "_Watcher":
    """`pid` keeps a forked child away from a lock that one of its parent's threads was holding."""
    return _Watcher(roots(cwd, data_dir, within))


class _Watcher:
    def __init__(self, sources: list[Root]) -> None:
        self._sources = sources
        self._lock = threading.Lock()
        self._catalog: Catalog | None = None
        self._checked_at = 0.0
        self._folders: dict[str, Hashable] = {}
        self._stamps: dict[str, Hashable] = {}
        self._parsed: dict[Found, Parsed] = {}
        self._contents: list[tuple[list[Parsed], list[Problem]]] = []

    def current(self, wanted: str | None) -> Catalog:
        with self._lock:
            if self._catalog is None or self._may_be_stale(self._catalog, wanted):
                self._catalog = self._recheck()
            return self._catalog

    def _may_be_stale(self, catalog: Catalog, wanted: str | None) -> bool:
        if time.monotonic() - self._checked_at > RECHECK_SECONDS:
            return True
        if wanted is not None:
            # Any file may have been mended or renamed to supply a name that is missing.
            preset = catalog.find_preset(wanted)
            if preset is None or stamp(preset.path) != self._stamps[preset.path]:
                return True
        return any(stamp(folder) != before for folder, before in self._folders.items())

    def _recheck(self) -> Catalog:
        folders: dict[str, Hashable] = {}
        parsed: dict[Found, Parsed] = {}
        contents = []
        for root in self._sources:
            search = Search(root)
            files = {found: self._parsed.get(found) or parse(found) for found in search}
            folders |= search.folders
            parsed |= files
            contents.append((list(files.values()), search.problems))
        catalog = self._catalog if self._catalog and contents == self._contents else _merge(self._sources, contents)
        self._folders, self._parsed, self._contents = folders, parsed, contents
        self._stamps = {found.path: found.stamp for found in parsed}
        self._checked_at = time.monotonic()
        return catalog


def _merge(sources: list[Root], contents: list[tuple[list[Parsed], list[Problem]]]) -> Catalog:
    """A later folder beats an earlier one. Within a folder, the first file to claim a name keeps it."""
    presets, skills = Shelf(Preset), Shelf(Skill)
    problems: list[Problem] = []
    for root, (files, search_problems) in zip(sources, contents, strict=True):
        problems += search_problems
        owners: dict[str, Parsed] = {}
        for file in files:
            problems += file.problems
            owner = owners.setdefault(file.name, file)
            if owner is file:
                (presets if root.kind == "preset" else skills).put(file)
            else:
                message = f"This file is ignored, because {owner.path!r} also has the name {file.name!r}. Rename one."
                problems.append(Problem(path=file.path, line=1, message=message, severity="warning"))
    return Catalog(presets, skills, problems)
