"""Shows what a session and its descendants changed, and takes it back."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from squad.core import limits
from squad.core.errors import ConflictError, InvalidInputError
from squad.sessions.apply import add_layers, destination_of
from squad.sessions.roots import Roots
from squad.snapshots import changes
from squad.snapshots.edits import Account, Edit, account_for, changes_between, paths_of, sides
from squad.snapshots.merge import reverting
from squad.snapshots.tracker import Repository, Tracker
from squad.store.edits import StoredEdits
from squad.store.store import Store

log = logging.getLogger(__name__)


class _Place(NamedTuple):
    repository: Repository
    tracker: Tracker
    account: Account


def _warn(doubts: list[str]) -> None:
    for doubt in doubts:
        log.warning("%s", doubt)


@dataclass(frozen=True)
class Undoer:
    store: Store
    session: str
    roots: Roots = Roots()
    warn: Callable[[list[str]], None] = _warn
    """Gets the doubts about who changed a file."""

    async def diff(self) -> str:
        stored = await self._read()
        if stored.is_isolated:
            return (await self.store.sessions.get(self.session)).patch or ""
        async with self._places(stored) as places:
            self.warn(_doubts(stored, places))
            return await asyncio.to_thread(_patch, places)

    async def changed_files(self) -> list[str]:
        """In directories that it shares with its caller."""
        stored = await self.store.edits.read(self.session)
        async with self._places(stored) as places:
            self.warn(_doubts(stored, places))
            return [path for place in places for path in sorted(paths_of(place.account.rounds))]

    async def undo(self, directory: Path, *, force: bool) -> list[str]:
        """`directory` is where an isolated session's changes were applied."""
        stored = await self._read()
        if not stored.is_settled:
            raise ConflictError(f"Session {self.session} is still at work. Wait for it, or cancel it, and then undo.")
        if stored.is_isolated:
            return await self._unapply(directory)
        async with self._places(stored) as places:
            doubts = _doubts(stored, places)
            if doubts and not force:
                raise ConflictError(
                    f"Nothing was undone. {' '.join(doubts)} Read the diff. To take back all that it shows, "
                    f"run `squad undo --force {self.session}`, or pass force=True."
                )
            paths = await asyncio.to_thread(_revert, places)
        await self.store.edits.forget(stored.edits)
        return paths

    async def _read(self) -> StoredEdits:
        stored = await self.store.edits.read(self.session)
        if stored.problems and not stored.edits:
            raise InvalidInputError(f"The changes of session {self.session} were not tracked. {stored.problems[0]}")
        return stored

    async def _unapply(self, directory: Path) -> list[str]:
        async with _tracking([directory], self.roots) as [(repository, tracker)]:
            stored = await self.store.workspaces.read(self.session, destination=destination_of(repository))
            if not stored.applied or not stored.start.tree:
                return []
            await add_layers(self.store, stored.conversation, stored.current.layers, tracker)
            applied = await asyncio.to_thread(changes_between, tracker, stored.start.tree, stored.applied[-1])
            return await asyncio.to_thread(_revert, [_Place(repository, tracker, Account([applied]))])

    @asynccontextmanager
    async def _places(self, stored: StoredEdits) -> AsyncIterator[list[_Place]]:
        roots = sorted({edit.root for edit in stored.edits})
        if missing := [root for root in roots if not Path(root).is_dir()]:
            raise InvalidInputError(f"Session {self.session} worked in {missing[0]!r}. Run this where that exists.")
        async with _tracking([*map(Path, roots)], self.roots) as opened:
            places = []
            for root, (repository, tracker) in zip(roots, opened, strict=True):
                edits = [edit for edit in stored.edits if edit.root == root]
                layers = dict.fromkeys(layer for edit in edits for layer in stored.layers[edit.session])
                await add_layers(self.store, stored.conversation, layers, tracker)
                ended = await asyncio.to_thread(_with_ends, tracker, edits)
                account = await asyncio.to_thread(account_for, tracker, ended, stored.sessions)
                places.append(_Place(repository, tracker, account))
            yield places


@asynccontextmanager
async def _tracking(directories: Sequence[Path], roots: Roots) -> AsyncIterator[list[tuple[Repository, Tracker]]]:
    cleanup = ExitStack()
    try:
        repositories = [await asyncio.to_thread(roots.repository, directory) for directory in directories]
        yield [(each, await asyncio.to_thread(cleanup.enter_context, each.tracker())) for each in repositories]
    finally:
        await asyncio.to_thread(cleanup.close)


def _with_ends(tracker: Tracker, edits: list[Edit]) -> list[Edit]:
    """One whose end was not recorded lasts until its session's next, or until now."""

    def end_of(edit: Edit) -> str:
        later = (each.before for each in edits if each.session == edit.session and each.began > edit.began)
        return next(later, None) or tracker.snapshot("uncommitted files", limits.SNAPSHOT_BYTES)

    return [edit if edit.after else edit.model_copy(update={"after": end_of(edit)}) for edit in edits]


def _patch(places: list[_Place]) -> str:
    rounds = ((place.tracker, each) for place in places for each in place.account.rounds)
    return "".join(changes.patch(tracker, *sides(tracker, each)).decode() for tracker, each in rounds)


def _revert(places: list[_Place]) -> list[str]:
    """No repository is written until all are known to be free of conflicts."""
    with ExitStack() as locks:
        writes = [
            locks.enter_context(reverting(tracker, account.rounds, repository))
            for repository, tracker, account in places
        ]
        return [path for write in writes for path in write()]


def _doubts(stored: StoredEdits, places: list[_Place]) -> list[str]:
    doubts = [
        f"What some of its calls changed was not tracked, and cannot be undone. {problem}"
        for problem in stored.problems[:1]
    ]
    return doubts + [
        f"These changed {reason}, so squad cannot tell who changed them: {changes.name_some(sorted(paths))}."
        for place in places
        for reason, paths in place.account.doubts.items()
    ]
