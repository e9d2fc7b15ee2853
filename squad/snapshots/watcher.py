"""Takes one snapshot after another of a user's repository. Every call blocks."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.snapshots.files import layer_name
from squad.snapshots.tracker import Repository, TooLargeError

_WHAT = "uncommitted files"
_FOLDER, _SUBMODULE = "040000", "160000"


class Sight(NamedTuple):
    tree: str
    layer: Blob | None
    """What the store lacks of it."""
    paths: list[str]
    """Those that differ from the tree that was stored last."""


class Watcher:
    """Its layers leave out the commit that the repository was at, which whoever undoes a change there has."""

    def __init__(self, directory: Path, scratch: Path, left_out: Iterable[Path] = ()) -> None:
        repository = Repository.around(directory)
        self.root = repository.root
        if not directory.is_relative_to(self.root):
            raise InvalidInputError(f"The repository of {str(directory)!r} keeps its files elsewhere.")
        with ExitStack() as cleanup:
            self.tracker = cleanup.enter_context(repository.tracker(scratch))
            if directory != self.root and self.tracker.ignores(str(directory.relative_to(self.root))):
                raise InvalidInputError(f"The repository around {str(directory)!r} ignores it. Run `git init` there.")
            inside = (path for path in left_out if self.root in path.parents)
            self.tracker.ignore(str(path.relative_to(self.root)) for path in inside)
            self.tracker.reveal(self.tracker.exists)
            # Otherwise every snapshot would read the files that were only touched.
            self.tracker.git.run("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh", allow=1)
            self._stored = repository.git.find("HEAD^{tree}")
            self._indexed: str | None = None
            self.close = cleanup.pop_all().close

    def look(self, only: str | None = None) -> Sight:
        """At every file, or `only` at one. Call `stored` once the store has its layer."""
        last, self._indexed = self._indexed, None
        tree = self._indexed = self.tracker.snapshot(_WHAT, limits.CHANGES_BYTES, last=last, only=only)
        if tree == self._stored:
            return Sight(tree, None, [])
        pack, paths = self._difference(self._stored, tree) if self._stored else (self.tracker.git.pack(tree), [])
        if len(pack) > limits.CHANGES_BYTES:
            raise TooLargeError(f"The {_WHAT} exceed the limit of {limits.CHANGES_BYTES // limits.MIB} MiB.")
        return Sight(tree, Blob(pack, layer_name(tree, self._stored)), paths)

    def stored(self, tree: str) -> None:
        self._stored = tree

    def _difference(self, old: str, new: str) -> tuple[bytes, list[str]]:
        """Not `Git.pack`, which would read every folder of the old tree."""
        listed = self.tracker.git.fields("diff-tree", "-z", "-r", "-t", "--raw", "--no-abbrev", old, new)
        objects, paths = [new], []
        for facts, path in zip(listed[::2], listed[1::2], strict=True):
            old_mode, mode, _, object_id, status = facts.removeprefix(":").split()
            if status != "D" and mode != _SUBMODULE:
                objects.append(object_id)
            if _FOLDER not in (old_mode, mode):
                paths.append(path)
        wanted = "".join(f"{each}\n" for each in objects).encode()
        return self.tracker.git.run("pack-objects", "--stdout", "--quiet", stdin=wanted), paths
