"""Merges a session's tree into files or onto a branch. All or nothing, and blocking."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from squad import limits
from squad.errors import ConflictError, InvalidInputError, SettingsError
from squad.snapshots.changes import name_some
from squad.snapshots.git import Git, GitError
from squad.snapshots.tracker import Repository, Tracker

_NOBODY = {f"GIT_{role}_{field}": "squad" for role in ("AUTHOR", "COMMITTER") for field in ("NAME", "EMAIL")}
_USAGE_ERRORS = (128, 129)


def merge_into_files(
    tracker: Tracker, bases: Sequence[str], theirs: str, *, inside: Path, guard: Callable[[], None]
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
        _spare_ignored_files(tracker, ours, merged)
        guard()
        tracker.git.run("read-tree", "-m", "-u", ours, merged)
        return paths


def commit_to_branch(
    tracker: Tracker, bases: Sequence[str], theirs: str, *, repository: Repository, branch: str, message: str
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
    merged = _merge(tracker, bases, ours, theirs)
    if merged != ours:
        git.run("unpack-objects", "-q", stdin=tracker.git.pack(merged, ours))
        commit = git.line("commit-tree", merged, "-p", parent, stdin=message.encode())
        git.run("update-ref", ref, commit, tip or "")
    return tracker.changed_paths(ours, merged)


def _merge(tracker: Tracker, bases: Sequence[str], ours: str, theirs: str) -> str:
    merged, conflicts = _three_way(tracker, _last_still_applied(tracker, bases, ours), ours, theirs)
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


def _spare_ignored_files(tracker: Tracker, ours: str, merged: str) -> None:
    """git would overwrite them without a word."""
    deleted = {tracker.root / path for path in tracker.changed_paths(ours, merged, "--diff-filter=D")}

    def is_blocked(path: Path) -> bool:
        if path.is_dir() and not path.is_symlink():
            return any(inner not in deleted and not inner.is_dir() for inner in path.rglob("*"))
        above = [parent for parent in path.parents if parent.is_relative_to(tracker.root) and parent not in deleted]
        return os.path.lexists(path) or any(parent.is_symlink() or parent.is_file() for parent in above)

    if blocked := [p for p in tracker.changed_paths(ours, merged, "--diff-filter=A") if is_blocked(tracker.root / p)]:
        raise _conflict(blocked)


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
