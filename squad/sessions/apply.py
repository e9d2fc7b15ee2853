"""Brings an isolated session's changes to whoever asks for them."""

import asyncio
import re
import socket
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from squad.core import limits
from squad.core.errors import ConflictError, InvalidInputError
from squad.sessions.roots import Roots
from squad.snapshots.files import Files, layer_ends
from squad.snapshots.merge import commit_to_branch, merge_into_files
from squad.snapshots.tracker import Repository, Tracker
from squad.store.store import Store
from squad.store.workspaces import StoredWorkspace

Merge = Callable[[Tracker, list[str], str], list[str]]


@dataclass(frozen=True)
class Applier:
    """Each method returns the paths that it changed."""

    store: Store
    session: str
    conversation: str | None = None
    guard: Callable[[], None] = lambda: None
    roots: Roots = Roots()

    async def to_repository(
        self, directory: Path, *, branch: str | None = None, message: str | None = None, confined: bool = False
    ) -> list[str]:
        if message is not None:
            _check_message(message, branch)
        repository = await asyncio.to_thread(self.roots.repository, directory)
        destination = destination_of(repository, branch)
        stored = await self._read(destination)
        inside = directory if confined else repository.root
        merge: Merge = partial(merge_into_files, inside=inside, guard=self.guard, repository=repository)
        if branch is not None:
            words = message.strip() if message else f"Apply the changes of {stored.label}"
            message = f"{words}\n\nSquad-Session: {self.session}\n"
            merge = partial(
                commit_to_branch, repository=repository, branch=branch, message=message, started_at=stored.start.commit
            )
        cleanup = ExitStack()
        try:
            tracker = await asyncio.to_thread(cleanup.enter_context, repository.tracker())
            return await self._apply(stored, tracker, destination, merge, repository)
        finally:
            await asyncio.to_thread(cleanup.close)

    async def to_checkout(self, tracker: Tracker, directory: Path, owner: str) -> list[str]:
        merge = partial(merge_into_files, inside=directory, guard=self.guard)
        return await self._apply(await self._read(owner), tracker, owner, merge)

    async def _read(self, destination: str) -> StoredWorkspace:
        stored = await self.store.workspaces.read(self.session, conversation=self.conversation, destination=destination)
        if not stored.is_settled:
            raise ConflictError(f"Session {self.session} is still at work. Wait for it, or cancel it, and then apply.")
        return stored

    async def _apply(
        self,
        stored: StoredWorkspace,
        tracker: Tracker,
        destination: str,
        merge: Merge,
        repository: Repository | None = None,
    ) -> list[str]:
        start, files = stored.start, stored.current
        if not start.tree or not files.tree:
            return []
        if start.repo and start.commit and not await asyncio.to_thread(tracker.git.has, start.commit):
            raise ConflictError(f"This repository lacks commit {start.commit}. Fetch it from {start.repo} first.")
        await add_layers(self.store, stored.conversation, files.layers, tracker)
        if repository and not await asyncio.to_thread(_is_related, repository, tracker, start):
            source = repr(start.source) if start.source else "another repository"
            raise ConflictError(
                f"Nothing was applied: session {self.session} came from {source}, and {str(repository.root)!r} lacks "
                "the commit that it started from. Name its repository with cwd= or --cwd, or fetch that commit."
            )
        paths = await asyncio.to_thread(merge, tracker, [start.tree, *stored.applied], files.tree)
        await self.store.workspaces.note_applied(self.session, destination, files.tree)
        return paths


def destination_of(repository: Repository, branch: str | None = None) -> str:
    return f"{socket.gethostname()} {str(repository.root)!a} {branch or ''}"


async def add_layers(store: Store, conversation: str, layers: Iterable[str], tracker: Tracker) -> None:
    for layer in layers:
        if not await asyncio.to_thread(tracker.git.has, layer_ends(layer)[0]):
            await asyncio.to_thread(tracker.git.add_pack, await store.conversations.blob(conversation, layer))


def _check_message(message: str, branch: str | None) -> None:
    limits.check_size("commit message", message, limits.TEXT_BYTES, "Shorten it.")
    if branch is None:
        raise InvalidInputError("A message is for a commit. Name a branch too, or leave the message out.")
    if not message.strip() or re.search("[\0\ud800-\udfff]", message):
        raise InvalidInputError("The commit message is empty, or is not text. Write one, or leave it out.")


def _is_related(repository: Repository, tracker: Tracker, start: Files) -> bool:
    """A patch that only adds files merges into any repository, so the lack of a conflict proves nothing."""
    if start.source == str(repository.root):
        return True
    if not start.commit:
        return start.source is None
    if repository.git.has(start.commit):
        return True
    tree = tracker.git.line("rev-parse", f"{start.commit}^{{tree}}")
    # Every repository has the empty tree.
    return repository.git.has(tree) and bool(tracker.paths(tree))
