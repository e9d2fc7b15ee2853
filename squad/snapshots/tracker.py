"""Watches a folder of files through a git directory of squad's own.

The folder's own repository is never written, and its configuration, which can name programs, is never obeyed.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from squad.core.errors import InvalidInputError
from squad.core.limits import MIB, shorten
from squad.snapshots.git import Git, GitError, path_list

_HARMLESS_SETTINGS = r"^core\.(autocrlf|eol|filemode|ignorecase|symlinks|precomposeunicode|excludesfile)$"
_VERBATIM = "="
"""The status of a file with the very bytes of its blob, which adding it again could change by converting line ends."""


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
        return cls(root, Git(root, {"GIT_NO_LAZY_FETCH": "1"}))

    def filtered(self, tracker: "Tracker", paths: list[str], direction: str) -> list[str]:
        """Those that need a "clean" or "smudge" filter which this repository has and the tracker does not run."""
        query = ("config", "-z", "--get-regexp", rf"^filter\..+\.({direction}|process)$")
        own = {*self.git.fields(*query, allow=1)} - {*tracker.git.fields(*query, allow=1)}
        names = {setting.partition("\n")[0].removeprefix("filter.").rpartition(".")[0] for setting in own}
        if not names:
            return []
        found = self.git.run("check-attr", "-z", "--stdin", "filter", stdin=path_list(paths)).split(b"\0")
        return [path for path, name in zip(paths, found[2::3], strict=True) if os.fsdecode(name) in names]

    @contextmanager
    def tracker(self, scratch: Path | None = None) -> Iterator["Tracker"]:
        """One that starts from this repository's index, ignore rules and objects."""
        paths = ("--git-path", "objects", "--git-path", "index", "--git-path", "info/exclude")
        object_format, *places = self.git.line("rev-parse", "--show-object-format", *paths).rsplit("\n", 3)
        objects, index, exclude = (self.root / place for place in places)
        with tempfile.TemporaryDirectory(prefix="squad-", dir=scratch) as folder:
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

    def snapshot(
        self,
        what: str,
        limit: int,
        even_if_ignored: Set[str] = frozenset(),
        *,
        last: str | None = None,
        only: str | None = None,
    ) -> str:
        """The tree of the files as they are now, without ignored ones. `limit` is for new and changed files.

        `last` is the previous snapshot, which saves time if nothing has changed. `only` names the one file to look at.
        """
        scope = ("--", f":(literal){only}") if only else ()
        # Not `git add`, which runs git inside any nested repository, under that one's configuration.
        with ThreadPoolExecutor(1) as beside:
            listing = beside.submit(self.untracked, *scope)
            changes = self._changes(limit, *scope)
        deleted = [path for path, status in changes.items() if status == "D"]
        self._update_index("--force-remove", deleted)
        # git lists nothing in a folder that has taken the place of a file in the index.
        is_stale = any(map(self.exists, deleted))
        listed = self.untracked(*scope) if is_stale else listing.result()
        untracked = [path for path in listed if not path.endswith("/")]
        if even_if_ignored:
            others = even_if_ignored - {*self.git.fields("ls-files", "-z"), *untracked}
            untracked += [path for path in others if _is_plain_file(self.root / path)]
        present = [*(path for path, status in changes.items() if status not in ("D", _VERBATIM)), *untracked]
        check_total(what, {path: _size(self.root / path) for path in present}, limit)
        self._update_index("--replace", present)
        return last if last and not present and not deleted else self._write_tree()

    def ignore(self, paths: Iterable[str]) -> None:
        patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
        with (self.git_dir / "info/exclude").open("ab") as exclude:
            exclude.writelines(b"\n" + os.fsencode(pattern) + b"\n" for pattern in patterns)

    def reveal(self, is_wanted: Callable[[str], bool]) -> bool:
        """Makes snapshots see any wanted file that is marked skip-worktree or assume-unchanged."""
        marked = (entry[2:] for entry in self.git.fields("ls-files", "-z", "-v") if entry[0] in "Ssh")
        hidden = [*filter(is_wanted, marked)]
        for option in ("--no-skip-worktree", "--no-assume-unchanged"):
            self._update_index(option, hidden)
        return bool(hidden)

    def exists(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def write(self, tree: str, paths: Set[str], limit: int) -> None:
        """Turns the last snapshot into `tree`, which differs in `paths`. git refuses if one has been edited since."""
        changes = self._changes(limit)
        self._update_index("--replace", [path for path in paths if changes.get(path) == _VERBATIM])
        self.git.run("read-tree", "-m", "-u", self._write_tree(), tree)

    def other_repositories(self) -> list[str]:
        """Nested repositories, and submodules' folders that are not empty. No snapshot holds their files."""
        entries = self.git.fields("ls-files", "-z", "--stage", "--others", "--exclude-standard")
        submodules = (entry.partition("\t")[2] for entry in entries if entry.startswith("160000 "))
        filled = [f"{path}/" for path in submodules if any((self.root / path).glob("*"))]
        return [*filled, *(entry for entry in entries if entry.endswith("/"))]

    def untracked(self, *options: str) -> list[str]:
        return self.git.fields("ls-files", "-z", "--others", "--exclude-standard", *options)

    def paths(self, tree: str) -> set[str]:
        return set(self.git.fields("ls-tree", "-z", "-r", "--name-only", tree))

    def ignores(self, path: str) -> bool:
        return bool(self.git.run("check-ignore", "-z", "--stdin", stdin=os.fsencode(f"./{path}\0"), allow=1))

    def changed_paths(self, old: str, new: str, *options: str) -> list[str]:
        return self.git.fields("diff-tree", "-z", "-r", "--name-only", *options, old, new)

    def _changes(self, limit: int, *scope: str) -> dict[str, str]:
        """Each path's status against the index. Files over `limit` are not read."""
        listed = self.git.fields("diff-files", "-z", "--raw", "--no-abbrev", "--ignore-submodules", *scope)
        changes, blobs = {}, {}
        for facts, path in zip(listed[::2], listed[1::2], strict=True):
            old_mode, mode, blob, _, changes[path] = facts.removeprefix(":").split()
            if mode == old_mode and _is_plain_file(self.root / path) and _size(self.root / path) <= limit:
                blobs[path] = blob
        if blobs:
            lines = b"".join(_quoted(path) + b"\n" for path in blobs)
            found = self.git.line("hash-object", "--no-filters", "--stdin-paths", stdin=lines).split()
            changes |= {path: _VERBATIM for path, blob in zip(blobs, found, strict=True) if blob == blobs[path]}
        return changes

    def _write_tree(self) -> str:
        # A partial clone lacks the files that it has not checked out.
        return self.git.line("write-tree", "--missing-ok")

    def _update_index(self, option: str, paths: Iterable[str]) -> None:
        if listed := path_list(paths):
            self.git.run("update-index", "--add", "--remove", option, "-z", "--stdin", stdin=listed)


def _quoted(path: str) -> bytes:
    """For a command that has no -z."""
    return b'"%s"' % re.sub(rb'["\\\n]', lambda match: b"\\%03o" % ord(match[0]), os.fsencode(path))


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and path.resolve() == path


def _size(path: Path) -> int:
    with suppress(OSError):
        return path.lstat().st_size
    return 0
