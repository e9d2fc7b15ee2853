"""Watches a folder of files through a git directory of squad's own.

The folder's own repository is never written, and its configuration, which can name programs, is never obeyed.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from squad.errors import InvalidInputError
from squad.limits import MIB, shorten
from squad.snapshots.git import Git, GitError

_HARMLESS_SETTINGS = r"^core\.(autocrlf|eol|filemode|ignorecase|symlinks|precomposeunicode|excludesfile)$"


class TooLargeError(InvalidInputError):
    pass


def check_total(what: str, sizes: Mapping[str, int], limit: int) -> None:
    if sum(sizes.values()) > limit:
        largest = shorten(max(sizes, key=sizes.__getitem__), 200)
        raise TooLargeError(
            f"The {what} exceed the limit of {limit // MIB} MiB; the largest is {largest}. "
            "Remove what is not needed, or untrack it and add it to .gitignore."
        )


class Repository(NamedTuple):
    root: Path
    git: Git

    @classmethod
    def around(cls, directory: Path) -> "Repository":
        try:
            root = Path(Git(directory).line("rev-parse", "--show-toplevel"))
        except GitError as error:
            raise InvalidInputError(
                f"{str(directory)!r} is not in a usable git repository ({error.complaint}). Run `git init` there."
            ) from None
        return cls(root, Git(root))

    @contextmanager
    def tracker(self) -> Iterator["Tracker"]:
        """One that starts from this repository's index, ignore rules and objects."""
        paths = ("--git-path", "objects", "--git-path", "index", "--git-path", "info/exclude")
        object_format, *places = self.git.line("rev-parse", "--show-object-format", *paths).rsplit("\n", 3)
        objects, index, exclude = (self.root / place for place in places)
        with tempfile.TemporaryDirectory(prefix="squad-") as folder:
            tracker = Tracker.create(self.root, Path(folder), object_format)
            (tracker.git_dir / "objects/info/alternates").write_bytes(os.fsencode(objects) + b"\n")
            # copy2 keeps the index's time, by which git knows which files may have changed since.
            copies = {index: "index", exclude: "info/exclude"} | {p: p.name for p in index.parent.glob("sharedindex.*")}
            for source, name in copies.items():
                with suppress(FileNotFoundError):
                    shutil.copy2(source, tracker.git_dir / name)
            # From every scope, since an `includeIf` in the user's settings does not match the tracker's directory.
            for setting in self.git.fields("config", "-z", "--get-regexp", _HARMLESS_SETTINGS, allow=1):
                name, _, value = setting.partition("\n")
                tracker.git.run("config", "--", name, value or "true")
            yield tracker


class Tracker(NamedTuple):
    root: Path
    git_dir: Path
    git: Git

    @classmethod
    def create(cls, root: Path, git_dir: Path, object_format: str, variables: Mapping[str, str] = {}) -> "Tracker":
        git = Git(root, {**variables, "GIT_DIR": str(git_dir), "GIT_WORK_TREE": str(root)})
        git.run("init", "--quiet", "--template=", f"--object-format={object_format}")
        (git_dir / "info").mkdir(exist_ok=True)
        return cls(root, git_dir, git)

    def snapshot(self, what: str, limit: int, even_if_ignored: Set[str] = frozenset()) -> str:
        """The tree of the files as they are now, without ignored ones. `limit` is for new and changed files."""
        # Not `git add`, which runs git inside any nested repository, under that one's configuration.
        listed = self.git.fields("diff-files", "-z", "--name-status", "--ignore-submodules")
        changes = dict(zip(listed[1::2], listed[::2], strict=True))
        self._update_index("--force-remove", [path for path, status in changes.items() if status == "D"])
        untracked = [path for path in self.untracked() if not path.endswith("/")]
        if even_if_ignored:
            others = even_if_ignored - {*self.git.fields("ls-files", "-z"), *untracked}
            untracked += [path for path in others if _is_plain_file(self.root / path)]
        present = [*(path for path, status in changes.items() if status != "D"), *untracked]
        check_total(what, {path: _size(self.root / path) for path in present}, limit)
        self._update_index("--replace", present)
        return self.git.line("write-tree")

    def untracked(self, *options: str) -> list[str]:
        return self.git.fields("ls-files", "-z", "--others", "--exclude-standard", *options)

    def paths(self, tree: str) -> set[str]:
        return set(self.git.fields("ls-tree", "-z", "-r", "--name-only", tree))

    def ignores(self, path: str) -> bool:
        return bool(self.git.run("check-ignore", "-z", "--stdin", stdin=os.fsencode(f"./{path}\0"), allow=1))

    def changed_paths(self, old: str, new: str, *options: str) -> list[str]:
        return self.git.fields("diff-tree", "-z", "-r", "--name-only", *options, old, new)

    def _update_index(self, option: str, paths: Iterable[str]) -> None:
        if listed := b"".join(os.fsencode(path) + b"\0" for path in paths):
            self.git.run("update-index", "--add", "--remove", option, "-z", "--stdin", stdin=listed)


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_size
    return 0
