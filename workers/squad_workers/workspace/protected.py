"""Finds changes to the files that `protect` names. Everything here blocks."""

import ast
import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from squad.core.checks import matcher
from squad.core.errors import SquadError
from squad.core.reports import Record
from squad.snapshots.tracker import Repository
from squad_workers.workspace.checkout import Checkout

# Running the tests makes these, also in a project that does not ignore them.
_CACHES = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def protected_among(paths: Iterable[str], directory: str, globs: Sequence[str]) -> list[str]:
    """`paths` and `directory` are from the top of a repository, and the result is from `directory`."""
    inside = (path.relative_to(directory) for path in map(PurePosixPath, paths) if path.is_relative_to(directory))
    return [*matcher(globs).match_files(map(str, inside))]


def protected_in_checkout(checkout: Checkout, globs: Sequence[str]) -> list[str]:
    assert checkout.files.tree
    return protected_among(checkout.tracker.paths(checkout.files.tree), checkout.files.subdirectory, globs)


def unmatched(globs: Sequence[str], paths: Sequence[str]) -> list[str]:
    return [glob for glob in globs if not any(matcher([glob]).match_files(paths))]


class Baseline(Record):
    """The protected files of a directory, which need not be a repository. Paths are quoted by `ascii`."""

    files: dict[str, str] = {}
    tracked: dict[str, str] = {}
    """The others that git tracks, though a rule ignores them."""
    ignore_rules: dict[str, list[str]] = {}
    """By folder. Kept, so that a new rule cannot hide a new file."""

    @classmethod
    def of(cls, directory: Path, globs: Sequence[str], tracked: Iterable[str] | None = None) -> "Baseline":
        """`tracked` is the protected files that git tracks. By default, the repository around it is asked."""
        baseline = cls()
        baseline.files.update(baseline._look(directory, globs, learns_rules=True))
        for path in _tracked(directory, globs) if tracked is None else tracked:
            if ascii(path) not in baseline.files and _CACHES.isdisjoint(path.split("/")):
                baseline.tracked[ascii(path)] = _fingerprint(directory / path)
        return baseline

    @classmethod
    def of_checkout(cls, checkout: Checkout, globs: Sequence[str]) -> "Baseline":
        return cls.of(checkout.directory, globs, protected_in_checkout(checkout, globs))

    @property
    def paths(self) -> list[str]:
        return [*map(ast.literal_eval, self.files | self.tracked)]

    def changed(self, directory: Path, globs: Sequence[str], *, new: bool = True) -> list[str]:
        """Those that are edited or gone, and the `new` ones."""
        now = dict(self._look(directory, globs, learns_rules=False))
        now |= {path: _fingerprint(directory / ast.literal_eval(path)) for path in self.tracked}
        before = self.files | self.tracked
        return sorted({path[1:-1] for path, _ in now.items() ^ before.items() if new or path in before})

    def _look(self, directory: Path, globs: Sequence[str], *, learns_rules: bool) -> Iterator[tuple[str, str]]:
        def rules_of(folder: Path) -> list[tuple[Path, GitIgnoreSpec]]:
            name = ascii(os.path.relpath(folder, directory))
            if learns_rules and (found := _ignore_rules(folder)):
                self.ignore_rules[name] = found
            lines = self.ignore_rules.get(name)
            return [(folder, GitIgnoreSpec.from_lines(lines))] if lines else []

        protected = matcher(globs)
        named = [Path(glob.partition("*")[0]) for glob in globs]
        folders = [(directory, [rule for folder in _above(directory) for rule in rules_of(folder)])]
        while folders:
            folder, rules = folders.pop()
            rules = rules + rules_of(folder)
            for path in _entries(folder):
                relative, is_folder = path.relative_to(directory), os.path.isdir(path) and not os.path.islink(path)
                # A glob that spells out an ignored file or folder means it.
                if relative in named and is_folder and _is_ignored(path, rules, is_folder):
                    folders.append((path, []))
                elif _is_ignored(path, rules, is_folder) and not any(each.is_relative_to(relative) for each in named):
                    continue
                elif is_folder:
                    folders.append((path, rules))
                elif protected.match_file(relative):
                    yield ascii(str(relative)), _fingerprint(path)


def _tracked(directory: Path, globs: Sequence[str]) -> list[str]:
    try:
        root, git = Repository.around(directory)
        return protected_among(git.fields("ls-files", "-z"), os.path.relpath(directory, root), globs)
    except SquadError:  # There is no repository, or no git.
        return []


def _above(directory: Path) -> list[Path]:
    """The folders of its repository that hold it, from the top."""
    top = next((each for each in (directory, *directory.parents) if os.path.lexists(each / ".git")), directory)
    return [folder for folder in reversed(directory.parents) if folder.is_relative_to(top)]


def _entries(folder: Path) -> list[Path]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if path.name not in _CACHES]
    return []


def _ignore_rules(folder: Path) -> list[str]:
    file, rules = folder / ".gitignore", []
    with suppress(OSError):
        for line in file.read_text(errors="replace").splitlines() if file.is_file() else ():
            with suppress(ValueError):  # git skips a malformed line too.
                GitIgnoreSpec.from_lines([line])
                rules.append(line)
    return rules


def _is_ignored(path: Path, rules: Sequence[tuple[Path, GitIgnoreSpec]], is_folder: bool) -> bool:
    verdicts = (spec.check_file(f"{path.relative_to(top)}{'/' * is_folder}").include for top, spec in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _fingerprint(path: Path) -> str:
    try:
        if path.is_symlink():
            return ascii(os.readlink(path))
        if not path.is_file():
            return "special"
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() + "x" * bool(path.stat().st_mode & 0o100)
    except OSError:
        return "unreadable"
