"""Merges a session's tree into files or onto a branch. All or nothing, and blocking."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence, Set
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from squad.core import limits
from squad.core.errors import ConflictError, InvalidInputError, SettingsError
from squad.snapshots.changes import name_some
from squad.snapshots.edits import Round, paths_of, sides
from squad.snapshots.git import Git, GitError
from squad.snapshots.permissions import permissions_kept
from squad.snapshots.tracker import Repository, Tracker

_NOBODY = {f"GIT_{role}_{field}": "squad" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
_USAGE_ERRORS = (128, 129)


def merge_into_files(
    tracker: Tracker,
    bases: Sequence[str],
    theirs: str,
    *,
    inside: Path,
    guard: Callable[[], None],
    repository: Repository | None = None,
) -> list[str]:
    """`bases` are the session's starting tree, and then those that were applied here before."""
    with _alone_in(tracker.root):
        # A file that the session tracks may be ignored here, which must not pass for its deletion.
        shared = tracker.paths(bases[-1]) & tracker.paths(theirs)
        ours = tracker.snapshot("uncommitted files", limits.SNAPSHOT_BYTES, even_if_ignored=shared)
        merged = _merge(tracker, bases, ours, theirs)
        paths = tracker.changed_paths(ours, merged)
        if outside := [path for path in paths if not (tracker.root / path).is_relative_to(inside)]:
            raise ConflictError(f"Nothing was applied: these are outside your directory: {name_some(outside)}.")
        if repository:
            _refuse_filtered(repository.filtered(tracker, paths, "smudge"))
        if blocked := _blocked_by_ignored_files(tracker, ours, merged):
            raise _conflict(blocked)
        _spare_hidden_edits(tracker, ours, paths, "applied")
        guard()
        return _write(tracker, ours, merged, paths)


@contextmanager
def reverting(tracker: Tracker, rounds: Sequence[Round], repository: Repository) -> Iterator[Callable[[], list[str]]]:
    """Checks that the changes can be taken out of the files, and gives the function that does it."""
    with _alone_in(tracker.root):
        changed = paths_of(rounds)
        tracker.reveal(changed.__contains__)
        merged = ours = tracker.snapshot("uncommitted files", limits.SNAPSHOT_BYTES, even_if_ignored=changed)
        for changes in reversed(rounds):
            old, new = sides(tracker, changes, merged)
            merged, conflicts = _three_way(tracker, new, merged, old)
            if conflicts:
                raise ConflictError(
                    f"Nothing was undone, because later edits conflict in: {name_some(conflicts)}. "
                    "Take those edits back first, or work from the diff by hand."
                )
        paths = tracker.changed_paths(ours, merged)
        if filtered := repository.filtered(tracker, paths, "smudge"):
            raise ConflictError(
                f"Nothing was undone, because squad never runs the repository's own filter for: {name_some(filtered)}. "
                "Restore those with git, and undo again."
            )
        if blocked := _blocked_by_ignored_files(tracker, ours, merged):
            raise ConflictError(
                f"Nothing was undone, because ignored files are in the way of: {name_some(blocked)}. Move them first."
            )
        _spare_hidden_edits(tracker, ours, paths, "undone")
        yield partial(_write, tracker, ours, merged, paths)


def _write(tracker: Tracker, ours: str, merged: str, paths: list[str]) -> list[str]:
    with permissions_kept(tracker, ours, merged):
        tracker.write(merged, {*paths}, limits.SNAPSHOT_BYTES)
    return paths


def commit_to_branch(
    tracker: Tracker,
    bases: Sequence[str],
    theirs: str,
    *,
    repository: Repository,
    branch: str,
    message: str,
    started_at: str | None,
) -> list[str]:
    """On top of the branch, or of HEAD if the branch is new. Files and index stay as they are."""
    git, ref = repository.git, f"refs/heads/{branch}"
    if (
        branch.startswith("-")
        or branch == "HEAD"
        or not git.line("check-ref-format", "--normalize", ref, allow=1) == ref
    ):
        raise InvalidInputError(f"{branch[:80]!r} is not a branch name. Choose one such as squad/fix-login.")
    if git.line("for-each-ref", "--format=%(worktreepath)", ref).strip():
        raise ConflictError(f"The branch {branch} is checked out. Name another, or apply without a branch.")
    tip = git.find(ref)
    if not (parent := tip or git.find("HEAD^{commit}")):
        raise ConflictError("The repository has no commit to branch from. Commit first, or apply without a branch.")
    ours = git.line("rev-parse", f"{parent}^{{tree}}")
    uncommitted = {*tracker.changed_paths(started_at, bases[0])} if started_at else tracker.paths(bases[0])
    merged = _merge(tracker, bases, ours, theirs, uncommitted & {*tracker.changed_paths(ours, bases[0])})
    paths = tracker.changed_paths(ours, merged)
    _refuse_filtered(repository.filtered(tracker, paths, "clean"))
    if merged != ours:
        git.run("unpack-objects", "-q", stdin=tracker.git.pack(merged, ours))
        commit = git.line("commit-tree", merged, "-p", parent, stdin=message.encode())
        git.run("update-ref", ref, commit, tip or "")
    return paths


def _merge(tracker: Tracker, bases: Sequence[str], ours: str, theirs: str, uncommitted: Set[str] = frozenset()) -> str:
    merged, conflicts = _three_way(tracker, _last_still_applied(tracker, bases, ours), ours, theirs)
    if early := [path for path in conflicts if path in uncommitted]:
        raise ConflictError(
            f"Nothing was applied, because the session started from uncommitted changes in: {name_some(early)}. "
            "Commit them first, or apply without a branch."
        )
    if conflicts:
        raise _conflict(conflicts)
    return merged


def _three_way(tracker: Tracker, base: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """The merged tree, and the paths that conflict."""
    git = Git(tracker.root, {**tracker.git.variables, **_NOBODY})
    parent = git.line("commit-tree", base)
    sides = [git.line("commit-tree", tree, "-p", parent) for tree in (ours, theirs)]
    options = ("-z", "--write-tree", "--name-only", "--no-messages")
    try:
        merged, *conflicts = git.fields("-c", "merge.directoryRenames=false", "merge-tree", *options, *sides, allow=1)
    except GitError as error:
        if error.status in _USAGE_ERRORS and "usage" in error.complaint:
            raise SettingsError("Applying changes needs git 2.38 or later. Upgrade git.") from None
        raise
    return merged, conflicts


def _last_still_applied(tracker: Tracker, bases: Sequence[str], ours: str) -> str:
    """An earlier apply that left no trace was undone, by the user or by a crash, and so counts as new again."""
    *earlier, last = bases
    # It left no trace if reverting it changes nothing, whatever else has changed in the same files.
    if earlier and _three_way(tracker, last, ours, earlier[-1]) == (ours, []):
        return _last_still_applied(tracker, earlier, ours)
    return last


def _blocked_by_ignored_files(tracker: Tracker, ours: str, merged: str) -> list[str]:
    """git would overwrite those without a word."""
    deleted = {tracker.root / path for path in tracker.changed_paths(ours, merged, "--diff-filter=D")}

    def is_blocked(path: Path) -> bool:
        if path.is_dir() and not path.is_symlink():
            return any(inner not in deleted and not inner.is_dir() for inner in path.rglob("*"))
        above = [parent for parent in path.parents if parent.is_relative_to(tracker.root) and parent not in deleted]
        return os.path.lexists(path) or any(parent.is_symlink() or parent.is_file() for parent in above)

    return [path for path in tracker.changed_paths(ours, merged, "--diff-filter=A") if is_blocked(tracker.root / path)]


def _spare_hidden_edits(tracker: Tracker, ours: str, paths: list[str], done: str) -> None:
    wanted = {*paths}
    if tracker.reveal(lambda path: path in wanted and tracker.exists(path)):
        seen = tracker.snapshot("uncommitted files", limits.SNAPSHOT_BYTES)
        if edited := tracker.changed_paths(ours, seen):
            raise ConflictError(
                f"Nothing was {done}, because skip-worktree or assume-unchanged hides edits in: {name_some(edited)}. "
                "Clear the mark with `git update-index --no-skip-worktree` or `--no-assume-unchanged`, and try again."
            )


def _refuse_filtered(paths: list[str]) -> None:
    if paths:
        raise ConflictError(
            f"Nothing was applied, because squad never runs the repository's own filter for: {name_some(paths)}. "
            "Have the subagent undo its changes to these, and change them without isolation."
        )


def _conflict(paths: list[str]) -> ConflictError:
    return ConflictError(
        f"Nothing was applied, because the changes conflict with those here in: {name_some(paths)}. "
        "Undo the changes here, or start a new subagent from the present files to make its changes again."
    )


@contextmanager
def _alone_in(directory: Path) -> Iterator[None]:
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
