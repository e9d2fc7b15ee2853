"""Works out what some sessions changed in a shared directory, from snapshots taken around their calls. Blocking."""

import os
import tempfile
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from squad.core.reports import Record
from squad.snapshots.git import Git, path_list
from squad.snapshots.tracker import Tracker

_SOON_MILLISECONDS = 5 * 60 * 1000
_ABSENT = "000000"


class Beside(Record):
    """Another session's edit at the same time."""

    session: str
    is_open: bool = False
    """It outlasted this one, so all that is known of it is its `path`, if it has one."""
    path: str | None = None
    paths: tuple[str, ...] | None = None
    """What changed while it lasted. None if that is not known, or too much to list."""
    is_exact: bool = False


class Edit(Record):
    """A stretch of time in which a session could change files: usually one tool call."""

    session: str
    id: str
    root: str
    path: str | None = None
    """The only file that the call can write, if it is a file tool's. Paths here are spelled by `ascii`."""
    is_background: bool = False
    before: str
    began: int
    after: str | None = None
    ended: int | None = None
    was_interrupted: bool = False
    beside: tuple[Beside, ...] = ()


class Change(NamedTuple):
    """A file's mode and object id, before and after."""

    old: str
    new: str


Round = dict[str, Change]


@dataclass
class Account:
    rounds: list[Round] = field(default_factory=list)
    """A file is in a further round each time that somebody else changed it in between."""
    doubts: dict[str, set[str]] = field(default_factory=dict)
    """The files that somebody else may have changed, by the reason to think so."""


def account_for(tracker: Tracker, edits: Sequence[Edit], sessions: Set[str]) -> Account:
    """`edits` are those of `sessions`, in the order in which they began, and each has its `after`."""
    account = Account()
    chains: dict[str, list[tuple[Change, float]]] = {}
    for edit in edits:
        assert edit.after
        ended = edit.ended or float("inf")
        others = [other for other in edit.beside if other.session not in sessions]
        for path, change in changes_between(tracker, edit.before, edit.after).items():
            if edit.path not in (None, ascii(path)):
                continue
            if doubt := _doubt(edit, others, ascii(path)):
                account.doubts.setdefault(doubt, set()).add(path)
            chain = chains.setdefault(path, [])
            if not chain or (chain[-1][0].new != change.old and chain[-1][1] < edit.began):
                chain.append((change, ended))
            elif ended >= chain[-1][1] or chain[-1][0].new == change.old:
                chain[-1] = Change(chain[-1][0].old, change.new), ended
    for path, chain in chains.items():
        for number, change in enumerate(change for change, _ in chain if change.old != change.new):
            if number == len(account.rounds):
                account.rounds.append({})
            account.rounds[number][path] = change
    changed = paths_of(account.rounds)
    account.doubts = {why: paths & changed for why, paths in account.doubts.items() if paths & changed}
    return account


def paths_of(rounds: Iterable[Round]) -> set[str]:
    return {path for each in rounds for path in each}


def _doubt(edit: Edit, others: Sequence[Beside], path: str) -> str | None:
    for other in others:
        touched = ((other.path,) if other.path else None) if other.is_open else other.paths
        if (touched is None or path in touched) and (not edit.path or other.is_exact or other.path):
            return f"while session {other.session} was also at work there"
    if edit.path:
        return None
    if edit.ended is None or (edit.was_interrupted and edit.ended - edit.began > _SOON_MILLISECONDS):
        return "during or after a call whose end was not recorded"
    return "while a background command was running" if edit.is_background else None


def changes_between(tracker: Tracker, old: str, new: str) -> Round:
    listed = tracker.git.fields("diff-tree", "-z", "-r", "--raw", "--no-abbrev", "--ignore-submodules", old, new)
    changes = {}
    for facts, path in zip(listed[::2], listed[1::2], strict=True):
        old_mode, new_mode, old_id, new_id, _ = facts.removeprefix(":").split()
        changes[path] = Change(f"{old_mode} {old_id}", f"{new_mode} {new_id}")
    if any(Path(path).name == ".gitignore" for path in changes):
        # A file that is no longer ignored looks new, and undoing that would delete it.
        for path in _ignored_in(tracker, old, [path for path in changes if changes[path].old.startswith(_ABSENT)]):
            del changes[path]
    return changes


def _ignored_in(tracker: Tracker, tree: str, paths: list[str]) -> list[str]:
    rules = [path for path in tracker.paths(tree) if Path(path).name == ".gitignore"]
    with tempfile.TemporaryDirectory(dir=tracker.git_dir) as folder:
        index = str(tracker.git_dir / "ignore-index")
        git = Git(Path(folder), {**tracker.git.variables, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index})
        git.run("read-tree", tree)
        git.run("checkout-index", "-z", "--stdin", stdin=path_list(rules))
        asked = path_list(f"./{path}" for path in paths)
        found = git.run("check-ignore", "--no-index", "-z", "--stdin", stdin=asked, allow=1)
    return [os.fsdecode(path).removeprefix("./") for path in found.split(b"\0") if path]


def sides(tracker: Tracker, changes: Round, around: str | None = None) -> tuple[str, str]:
    """The trees before and after the changes, with all other files as they are in `around`."""
    old, new = ({path: change[side] for path, change in changes.items()} for side in (0, 1))
    return _tree_with(tracker, old, around), _tree_with(tracker, new, around)


def _tree_with(tracker: Tracker, entries: Mapping[str, str], around: str | None) -> str:
    git = Git(tracker.root, {**tracker.git.variables, "GIT_INDEX_FILE": str(tracker.git_dir / "side-index")})
    git.run("read-tree", around or "--empty")
    # Sorted, so that removals make room for a folder in place of a file.
    lines = sorted(f"{entry}\t{path}" for path, entry in entries.items())
    git.run("update-index", "-z", "--index-info", stdin=path_list(lines))
    return git.line("write-tree", "--missing-ok")
