"""One isolated session's files on this worker. Every method blocks."""

import os
import shutil
import stat
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import SettingsError
from squad.snapshots import changes
from squad.snapshots.files import Files, Submodule, layer_name
from squad.snapshots.git import HERMETIC, Git
from squad.snapshots.history import ref_for
from squad.snapshots.tracker import TooLargeError, Tracker


class Changes(NamedTuple):
    tree: str
    layer: Blob
    """What was added since the last checkpoint."""
    patch: bytes
    """From the starting tree."""
    summary: str


class Checkout:
    """The tracker's git directory lies outside the files, where no command can change it."""

    def __init__(self, parent: Path, start: Files, files: Files) -> None:
        assert start.tree and files.tree
        self._start_tree, self._tree = start.tree, files.tree
        self.files = files
        self._object_format = "sha256" if len(files.tree) == 64 else "sha1"
        self._folder = Path(tempfile.mkdtemp(dir=parent)).resolve()
        self.root = self._folder / "work"
        self.root.mkdir()
        self.tracker = Tracker.create(self.root, self._folder / "git", self._object_format, HERMETIC)
        self.objects = self.tracker.git_dir / "objects"
        (self.tracker.git_dir / "info/exclude").write_text("__pycache__/\n")
        self._left_out: set[str] = set()
        self._submodules: dict[str, tuple[Tracker, str]] = {}

    @property
    def directory(self) -> Path:
        directory = (self.root / self.files.subdirectory).resolve()
        if not directory.is_relative_to(self.root):
            raise SettingsError("The session's directory has become a link out of its checkout. Start a new session.")
        return directory

    def write_files(self) -> None:
        """Also gives the agent a repository of its own, in which `git status` shows what the caller's would."""
        self.tracker.git.run("read-tree", "-u", "--reset", self._tree)
        self.directory.mkdir(parents=True, exist_ok=True)
        comparison = self.files.comparison
        agents = self._give_repository(self.root, self.files.commit, comparison.shallow if comparison else ())
        if comparison and comparison.commit and (ref := ref_for(comparison.name)):
            agents.run("update-ref", ref, comparison.commit)
        for submodule in self.files.submodules:
            self._write_submodule(submodule)

    def disown_changes(self) -> None:
        """What the set-up command made is not the agent's work."""
        made = self.tracker.untracked("--directory", "--no-empty-directory")
        self.tracker.ignore(made)
        self.tracker.git.run("read-tree", "-u", "--reset", self._tree)

    def checkpoint(self) -> Changes | None:
        """The changes since the last one, if any. Call `saved` once it is stored."""
        tree = self.tracker.snapshot("changed files", limits.CHANGES_BYTES)
        if tree == self._tree:
            return None
        patch, summary = self.patch_to(tree)
        if len(patch) > limits.CHANGES_BYTES:
            raise TooLargeError(f"The patch exceeds the limit of {limits.CHANGES_BYTES // limits.MIB} MiB. Undo some.")
        layer = Blob(self.tracker.git.pack(tree, self._tree, is_thin=True), layer_name(tree, self._tree))
        return Changes(tree, layer, patch, summary)

    def patch_to(self, tree: str) -> tuple[bytes, str]:
        """From the starting tree, with a line that sums it up."""
        ends = self._start_tree, tree
        return changes.patch(self.tracker, *ends), changes.summary(self.tracker, *ends)

    def newly_left_out(self) -> list[str]:
        """The folders whose files no checkpoint holds, each only once."""
        others = [folder for folder in self.tracker.other_repositories() if folder not in self._submodules]
        changed = [folder for folder in self._submodules if folder not in self._left_out and self._has_changed(folder)]
        folders = [folder for folder in (*others, *changed) if folder not in self._left_out]
        self._left_out.update(folders)
        return folders

    def saved(self, tree: str, layer: Blob) -> None:
        self._tree = tree
        self.files = self.files.after(tree, layer.digest)

    def remove(self) -> None:
        remove_tree(self._folder)

    def _give_repository(self, folder: Path, commit: str | None, shallow: tuple[str, ...] = ()) -> Git:
        git = Git(folder, HERMETIC)
        branch = "isolated" if self.files.comparison and self.files.comparison.name == "squad" else "squad"
        git.run(
            "init", "--quiet", "--template=", f"--initial-branch={branch}", f"--object-format={self._object_format}"
        )
        (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(self.objects) + b"\n")
        for name, value in self.files.identity.items():
            git.run("config", "--", name, value)
        if commit:
            (folder / ".git/shallow").write_text("".join(f"{each}\n" for each in shallow or [commit]))
            git.run("reset", "--quiet", commit)
        return git

    def _write_submodule(self, submodule: Submodule) -> None:
        folder = self.root / submodule.path
        # An agent may have removed it, or put something else in its place.
        if folder.resolve() != folder or not folder.is_dir() or any(folder.iterdir()):
            return
        tracker = Tracker.create(folder, self._folder / f"git-{len(self._submodules)}", self._object_format, HERMETIC)
        (tracker.git_dir / "objects/info/alternates").write_bytes(os.fsencode(self.objects) + b"\n")
        (tracker.git_dir / "info/exclude").write_text("__pycache__/\n")
        tracker.git.run("read-tree", "-u", "--reset", submodule.tree)
        self._give_repository(folder, submodule.commit)
        self._submodules[f"{submodule.path}/"] = tracker, submodule.tree

    def _has_changed(self, submodule: str) -> bool:
        tracker, tree = self._submodules[submodule]
        if tracker.root.resolve() != tracker.root or not tracker.root.is_dir():
            return False
        try:
            return tracker.snapshot("changed files", limits.CHANGES_BYTES) != tree
        except TooLargeError:
            return True


def remove_tree(folder: Path) -> None:
    # Some toolchains leave folders that even their owner cannot write.
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(stat.S_IRWXU)
    shutil.rmtree(folder, ignore_errors=True)
