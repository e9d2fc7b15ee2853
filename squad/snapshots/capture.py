"""Takes a snapshot of a user's repository. Every call blocks."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from squad.core import limits
from squad.core.errors import InvalidInputError, SquadError
from squad.snapshots.files import Comparison, Files, Submodule, history_name, layer_ends, layer_name
from squad.snapshots.git import Git
from squad.snapshots.history import History
from squad.snapshots.tracker import Repository, TooLargeError, Tracker, check_total

_WHAT = "files to isolate"
_IDENTITY = r"^(user|author|committer)\.(name|email)$"


class Capture(ExitStack):
    """Until it is closed, it can pack the layers of what it has captured."""

    def __init__(self, find: Callable[[Path], Repository] = Repository.around) -> None:
        super().__init__()
        self._find = find
        self.packers: dict[str, Callable[[], bytes]] = {}
        self._bytes_left = limits.SNAPSHOT_BYTES

    def files(self, directory: Path) -> Files:
        repository = self._find(directory)
        tracker = self.enter_context(repository.tracker())
        subdirectory = str(directory.relative_to(repository.root))
        if subdirectory != "." and tracker.ignores(subdirectory):
            raise InvalidInputError(
                f"The repository around {str(directory)!r} ignores it, so an isolated session would get no files and "
                "return no changes. Run `git init` there, or work without isolation."
            )
        commit, tree, layers = self._snapshot(repository, tracker)
        settings = repository.git.fields("config", "-z", "--get-regexp", _IDENTITY, allow=1)
        return Files(
            commit=commit,
            tree=tree,
            layers=layers,
            subdirectory=subdirectory,
            source=str(repository.root),
            submodules=tuple(self._submodules(tracker, tree, repository.root)),
            identity={name: value for name, _, value in (_text(each).partition("\n") for each in settings)},
        )

    def edited_files(self, directory: Path, given_head: tuple[str, str] | None) -> Files:
        """Those of a directory in which agents have worked since it was at `given_head`."""
        files = self.files(directory)
        given = self._committed(directory, files, *given_head) if given_head else None
        return files.model_copy(update={"is_edited": True, "given": given})

    def _committed(self, directory: Path, now: Files, commit: str, tree: str) -> Files | None:
        git = self.enter_context(self._find(directory).tracker()).git
        if not git.has(commit):
            return None
        self.packers[layer_name(commit)] = partial(git.pack, commit)
        entries = git.fields("ls-tree", "-z", "-r", "-d", tree)
        # A commit stands for its tree, which leaves out whatever has been changed in the submodule.
        submodules = tuple(
            Submodule(path=each.path, commit=each.commit, tree=each.commit, layers=(layer_name(each.commit),))
            for each in now.submodules
            if each.commit and f"160000 commit {each.commit}\t{each.path}" in entries
        )
        return Files(commit=commit, tree=tree, layers=(layer_name(commit),), source=now.source, submodules=submodules)

    def comparison(self, directory: Path, head: str | None, name: str) -> Comparison:
        repository = self._find(directory)
        git, place = repository.git, repr(str(repository.root))
        if not (commit := git.find(f"{name}^{{commit}}")):
            raise InvalidInputError(f"There is no {name!r} to compare with in {place}. Name a branch, tag or commit.")
        if not head or not git.has(head):
            raise InvalidInputError(f"There is nothing to compare with {name!r}: {place} lacks the session's commit.")
        if not (history := History.between(git, head, commit)):
            raise InvalidInputError(
                f"{name!r} has no history in common with the session's commit. Name another ref, "
                "or run `git fetch --unshallow` if the clone is shallow."
            )
        self.packers[history_name(head, commit)] = partial(_pack_history, history, git, head)
        return Comparison(name=name, commit=commit, shallow=history.shallow, layer=history_name(head, commit))

    def _snapshot(self, repository: Repository, tracker: Tracker) -> tuple[str | None, str, tuple[str, ...]]:
        """The commit, the tree of the files as they are, and the layers that hold both."""
        commit, committed = repository.git.find("HEAD^{commit}"), repository.git.find("HEAD^{tree}")
        if commit and b"\n?" in tracker.git.run("rev-list", "--objects", "--no-walk", "--missing=print", commit, "--"):
            raise InvalidInputError(
                f"The repository {str(repository.root)!r} lacks files of its current commit, as a sparse partial clone "
                "does. Pass repo= and ref= so that the worker fetches them, or run `git sparse-checkout disable`."
            )
        tree = tracker.snapshot(_WHAT, self._bytes_left)
        sizes = [_sizes(tracker, each) for each in {tree, committed} if each]
        for each in sizes:
            check_total(_WHAT, each, self._bytes_left)
        self._bytes_left -= max(sum(each.values()) for each in sizes)
        # Apart, so that the commit's layer serves again when only the uncommitted changes differ.
        layers = [layer_name(commit)] if commit else []
        if tree != committed:
            layers.append(layer_name(tree, committed))
        self.packers |= {layer: partial(tracker.git.pack, *layer_ends(layer)) for layer in layers}
        return commit, tree, tuple(layers)

    def _submodules(self, outer: Tracker, outer_tree: str, top: Path) -> Iterator[Submodule]:
        """Those that are checked out, outermost first. One that cannot be sent must not stop the session."""
        for entry in outer.git.fields("ls-tree", "-z", "-r", "-d", outer_tree):
            folder = outer.root / entry.partition("\t")[2]
            if entry.startswith("160000 ") and (folder / ".git").exists():
                with suppress(SquadError):
                    repository = self._find(folder)
                    if repository.root == folder:
                        tracker = self.enter_context(repository.tracker())
                        commit, tree, layers = self._snapshot(repository, tracker)
                        yield Submodule(path=str(folder.relative_to(top)), commit=commit, tree=tree, layers=layers)
                        yield from self._submodules(tracker, tree, top)


def head_of(directory: Path) -> tuple[str, str] | None:
    """The current commit and its tree, if the directory is in a repository that has one."""
    with suppress(SquadError):
        commit, tree = Git(directory).line("rev-parse", "HEAD^{commit}", "HEAD^{tree}").split()
        return commit, tree
    return None


def _text(setting: str) -> str:
    return setting.encode(errors="replace").decode()


def _sizes(tracker: Tracker, tree: str) -> dict[str, int]:
    entries = (entry.partition("\t") for entry in tracker.git.fields("ls-tree", "-z", "-r", "--long", tree))
    return {path: int(size) for facts, _, path in entries if (size := facts.split()[3]).isdecimal()}


def _pack_history(history: History, git: Git, head: str) -> bytes:
    pack = history.pack(git, head)
    if len(pack) > limits.SNAPSHOT_BYTES:
        raise TooLargeError(
            f"The history to compare exceeds the limit of {limits.SNAPSHOT_BYTES // limits.MIB} MiB. "
            "Compare with a nearer commit, or pass repo= so that the worker fetches it."
        )
    return pack
