"""Finds changes to the files that `protect` names. Everything here blocks."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from pathspec import GitIgnoreSpec

from squad.core.checks import matcher
from squad.core.reports import Record
from squad_workers.workspace.checkout import Checkout

# Running the tests makes these, also in a project that does not ignore them.
_CACHES = {".git", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}


def changed_in_checkout(checkout: Checkout, start_tree: str, globs: Sequence[str]) -> list[str]:
    assert checkout.files.tree
    paths = map(PurePosixPath, checkout.tracker.changed_paths(start_tree, checkout.files.tree))
    top = checkout.files.subdirectory
    return [*matcher(globs).match_files(str(path.relative_to(top)) for path in paths if path.is_relative_to(top))]


class Baseline(Record):
    """The protected files of a shared directory, which need not be a repository. Paths are quoted by `ascii`."""

    files: dict[str, str] = {}
    ignore_rules: dict[str, list[str]] = {}
    """By folder. Kept, so that a new rule cannot hide a new file."""

    @classmethod
    def of(cls, directory: Path, globs: Sequence[str]) -> "Baseline":
        baseline = cls()
        baseline.files.update(baseline._look(directory, globs, learns_rules=True))
        return baseline

    def changed(self, directory: Path, globs: Sequence[str], *, new: bool = True) -> list[str]:
        """Those that are edited or gone, and the `new` ones."""
        now = dict(self._look(directory, globs, learns_rules=False))
        return sorted({path[1:-1] for path, _ in now.items() ^ self.files.items() if new or path in self.files})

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
