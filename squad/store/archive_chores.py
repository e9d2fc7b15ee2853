"""A worker's part in the archive. lua/shared/archive.lua lists the chores.

A worker may die anywhere in one. Its claim then runs out, and the next worker begins it again and removes what is left.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any, NamedTuple

from squad.archive import Archive, ArchiveError, MissingObjectError
from squad.core.errors import NotFoundError, SquadError
from squad.core.json_bytes import encode
from squad.store.archive_copies import Copy, Piece, blob_folder, blob_object, possible_blobs, to_part
from squad.store.archive_summaries import LONG_FIELDS, summary
from squad.store.connection import Connection, Outcome
from squad.store.packing import compress
from squad.store.refusals import MissingValueError
from squad.store.reports import add_patches
from squad.store.values import few_at_once, off_the_loop, read_blobs

Chore = dict[str, Any]

_PART_BYTES = 4 * 1024 * 1024


class ArchiveState(NamedTuple):
    is_used: bool
    """Whether any worker has ever had an archive."""
    is_served: bool
    problem: str | None
    lag_seconds: float
    """How long the oldest chore has been due."""


class _ChoreLostError(Exception):
    """Another worker has the chore, or its conversation is gone."""


async def archive_state(connection: Connection) -> ArchiveState:
    result, _ = await connection.run("archive_state")
    return ArchiveState("identity" in result, result["is_served"], result.get("problem"), result["lag_ms"] / 1000)


async def check_identity(connection: Connection, archive: Archive) -> None:
    """Redis knows its archive's marker, or workers with a disk each would scatter the sessions."""
    identity = (await connection.run("archive_state")).result.get("identity")
    if identity is None:
        return
    try:
        await archive.get(_marker(identity))
    except MissingObjectError:
        raise ArchiveError(
            f"{archive.url} is not this Redis's archive: it lacks {_marker(identity)}. Give every process the same "
            "SQUAD_ARCHIVE_URL, on storage that they share. To move an archive, copy all of it."
        ) from None


def _marker(identity: str) -> str:
    return f"squad-{identity}"


class Chores:
    def __init__(self, connection: Connection, archive: Archive, after_seconds: float, claim_seconds: float) -> None:
        self._connection, self._run, self._archive = connection, connection.run, archive
        self._after_ms, self._claim_ms = round(after_seconds * 1000), round(claim_seconds * 1000)

    async def check(self) -> None:
        """The first worker to get here makes its archive the fleet's."""
        if "identity" not in (await self._run("archive_state")).result:
            await self._archive.put(_marker(identity := secrets.token_hex(8)), b"")
            if (await self._run("archive_note", identity=identity)).result["identity"] != identity:
                await self._archive.delete([_marker(identity)])
        await check_identity(self._connection, self._archive)

    async def note(self, problem: str | None) -> None:
        await self._run("archive_note", problem=problem, is_well=problem is None, claim_ms=self._claim_ms)

    async def take(self, count: int) -> tuple[list[Chore], bool]:
        """And whether more may be due."""
        times = {"after_ms": self._after_ms, "claim_ms": self._claim_ms}
        result, _ = await self._run("archive_take", count=count, token=secrets.token_hex(8), **times)
        return list(result["chores"]), result.get("more", False)

    async def do(self, chore: Chore) -> None:
        keeping = asyncio.create_task(self._keep(chore))
        try:
            if chore["kind"] == "tree":
                await self._archive_tree(chore)
            elif chore["kind"] == "blobs":
                await self._archive_blobs(chore)
            elif chore["kind"] == "fetch":
                await self._connection.archive.bring_back(chore["root"])
            else:
                await self._archive.clear(chore["folder"])
        except _ChoreLostError:
            return
        except (NotFoundError, MissingValueError, ArchiveError):
            if chore["kind"] == "fetch":  # Its reader is told, and no longer waits.
                await self._run("archive_done", chore=chore)
            # Deleting the conversation takes away what was being read, and what was just written.
            if "conversation" in chore and "lost" in (await self._run("archive_hold", chore=chore)).result:
                return
            raise
        finally:
            keeping.cancel()
        await self._confirm()
        await self._run("archive_done", chore=chore)

    async def _confirm(self) -> None:
        """A disk may be unmounted at any time, and what was then done in its place must not count."""
        await check_identity(self._connection, self._archive)

    async def _keep(self, chore: Chore) -> None:
        with suppress(_ChoreLostError):
            while "conversation" in chore:
                await asyncio.sleep(self._claim_ms / 3000)
                with suppress(SquadError):
                    await self._step("archive_hold", chore)

    async def _step(self, script: str, chore: Chore, *raw: bytes, **arguments: Any) -> Outcome:
        outcome = await self._run(script, *raw, chore=chore, **arguments)
        if "lost" in outcome.result:
            raise _ChoreLostError
        return outcome

    async def _archive_tree(self, chore: Chore) -> None:
        copy = Copy(chore["folder"], chore["root"], chore["token"])
        if "version" in chore:
            await self._copy_and_drop(chore, copy)
        else:
            await self._drop(chore)
        # Listed first: while the claim still holds, nothing else that was there can become the tree's copy.
        names = await self._archive.names(copy.tree_folder)
        current = copy._replace(name=(await self._step("archive_hold", chore)).result.get("copy", ""))
        await self._archive.delete([name for name in names if not current.owns(name)])

    async def _copy_and_drop(self, chore: Chore, copy: Copy) -> None:
        size, summaries, earlier = 0, [], chore.get("copy")
        present: set[str] = set()
        if earlier and earlier["version"] == chore["version"]:
            present, same = set(await self._archive.names(copy.tree_folder)), copy._replace(name=earlier["name"])
            if present >= set(map(same.part, range(earlier["parts"]))):
                copy = same
        for session in chore["sessions"]:
            report = (await self._run("get", session=session)).result["report"]
            await add_patches(self._connection, [report])
            kept, fingerprint = await asyncio.to_thread(summary, report)
            summaries.append(kept)
            if fingerprint:  # Before the parts are read, since it changes the session.
                await self._step("archive_unindex", chore, session=session, fingerprint=fingerprint)
            if "shortened" in kept and copy.report(session) not in present:
                whole = encode({name: report[name] for name in LONG_FIELDS if name in report})
                await self._archive.put(copy.report(session), frame := await off_the_loop(len(whole), compress, whole))
                size += len(frame)
        if earlier and copy.name == earlier["name"]:
            parts = earlier["parts"]
        else:
            parts = 0
            async for part in self._parts(chore):
                await self._archive.put(copy.part(parts), part)
                parts, size = parts + 1, size + len(part)
        made = {"name": copy.name, "parts": parts, "version": chore["version"]}
        await self._confirm()
        await self._drop(chore, *map(encode, summaries), copy=made, bytes=size)

    async def _drop(self, chore: Chore, *summaries: bytes, **arguments: Any) -> None:
        outcome = await self._step("archive_drop", chore, *summaries, **arguments)
        while "more" in outcome.result:
            outcome = await self._step("archive_drop", chore)

    async def _parts(self, chore: Chore) -> AsyncIterator[bytes]:
        pieces: list[Piece] = []
        at: dict[str, Any] | None = {"session": 1, "key": 1}
        size = 0
        while at:
            result, values = await self._step("archive_read", chore, at=at)
            labels, at, size = list(result["labels"]), result.get("at"), size + sum(map(len, values))
            named = await asyncio.to_thread(possible_blobs, labels, values)
            pieces.append(Piece(labels, values, await self._stored(chore["conversation"], named)))
            if size > _PART_BYTES or not at:
                yield await asyncio.to_thread(to_part, pieces)
                pieces, size = [], 0

    async def _stored(self, conversation: str, names: list[str]) -> list[str]:
        stored: set[str] = set()
        for first in range(0, len(names), 1000):
            some = names[first : first + 1000]
            _, missing = await self._run("missing_blobs", conversation=conversation, digests=some)
            stored |= set(some).difference(map(bytes.decode, missing))
        return sorted(stored)

    async def _archive_blobs(self, chore: Chore) -> None:
        async def copy(digest: str) -> int:
            name = blob_object(chore["folder"], digest)
            with suppress(ArchiveError):
                await self._archive.get(name)
                return 0
            (content,) = await read_blobs(self._connection, chore["conversation"], [digest])
            await self._archive.put(name, frame := await off_the_loop(len(content), compress, content))
            return len(frame)

        await self._archive.tidy(blob_folder(chore["folder"]))
        copied: list[str] = []
        size = 0
        while found := (await self._step("archive_blobs", chore, copied=copied, bytes=size)).raw:
            copied = [digest.decode() for digest in found]
            size = sum(await few_at_once(copy, copied))
            await self._confirm()
