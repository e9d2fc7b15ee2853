"""Takes one snapshot after another of a user's repository. Every call blocks."""

from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from squad.core import limits
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError
from squad.snapshots.files import layer_name
from squad.snapshots.tracker import Repository, TooLargeError

_WHAT = "uncommitted files"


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
            # Otherwise every snapshot would read the files that were only touched.
            self.tracker.git.run("update-index", "-q", "--ignore-submodules", "--unmerged", "--refresh", allow=1)
            self._stored = repository.git.find("HEAD^{tree}")
            self._indexed: str | None = None
            self.close = cleanup.pop_all().close

    def look(self) -> tuple[str, Blob | None]:
        """The tree of the files, and what the store lacks of it. Call `stored` once it has that."""
        last, self._indexed = self._indexed, None
        tree = self._indexed = self.tracker.snapshot(_WHAT, limits.CHANGES_BYTES, last=last)
        if tree == self._stored:
            return tree, None
        pack = self.tracker.git.pack(tree, self._stored)
        if len(pack) > limits.CHANGES_BYTES:
            raise TooLargeError(f"The {_WHAT} exceed the limit of {limits.CHANGES_BYTES // limits.MIB} MiB.")
        return tree, Blob(pack, layer_name(tree, self._stored))

    def stored(self, tree: str) -> None:
        self._stored = tree
