"""Makes an archived session answer as any other. Reports and blobs are read from the archive; the rest comes back."""

import asyncio
import json
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import WeakValueDictionary

from squad.archive import Archive, ArchiveError, MissingObjectError
from squad.core.errors import NotFoundError
from squad.store.archive_copies import Copy, Piece, blob_object, from_part
from squad.store.connection import Connection
from squad.store.packing import decompress
from squad.store.reports import Fields, add_patches
from squad.store.values import commit, few_at_once, off_the_loop, read_blobs

# How long the next piece may take, before a worker clears away those so far.
_PIECE_MS = 60_000
_WORKERS_SECONDS = 120
_POLL_SECONDS = 0.05
_REMEDY = "Set SQUAD_ARCHIVE_URL here to the workers' archive"


class ArchiveReader:
    """Without an `archive` of its own, it has a worker bring trees back."""

    def __init__(self, connection: Connection, archive: Archive | None) -> None:
        self._connection, self._run, self._archive = connection, connection.run, archive
        self._returning: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def bring_back(self, root: str) -> None:
        """The caller runs its script again, and so finds out if the tree is still not there."""
        async with self._returning.setdefault(root, asyncio.Lock()):
            await (self._put_back(self._archive, root) if self._archive else self._ask_a_worker(root))

    async def complete(self, result: dict[str, Any]) -> bool:
        """Make the result's shortened reports whole. False means that the script must run again."""
        reports = [result["report"]] if "report" in result else result.get("reports", ())
        shortened = [report for report in reports if "whole_in" in report]
        make_whole = partial(self._read_report, self._archive) if self._archive else self._fetch_report
        return all(await few_at_once(make_whole, shortened))

    async def blob(self, folder: str, digest: str) -> bytes:
        if not self._archive:
            raise ArchiveError(f"The stored content {digest} is archived. {_REMEDY}.")
        frame = await self._archive.get(blob_object(folder, digest))
        return await off_the_loop(len(frame), decompress, frame)

    async def put_back_blobs(self, conversation: str, digests: Sequence[str]) -> None:
        """Those of them that have left."""

        async def put_back(digest: bytes) -> None:
            content = await self.blob(result["folder"], digest.decode())
            names = {"conversation": conversation, "folder": result["folder"], "digest": digest.decode()}
            await commit(self._connection, "archive_put_blob", values=[content], **names)

        result, missing = await self._run("missing_blobs", conversation=conversation, digests=digests)
        if "folder" in result:
            await few_at_once(put_back, missing)

    async def purge(self, folder: str) -> None:
        """A worker does this too, so it need not succeed."""
        if self._archive:
            with suppress(ArchiveError):
                await self._archive.clear(folder)

    async def _read_report(self, archive: Archive, report: Fields) -> bool:
        place = report.pop("whole_in")
        copy = Copy(place["folder"], report["root"], place["name"])
        try:
            frame = await archive.get(copy.report(report["id"]))
        except MissingObjectError:
            if await self._is_current(copy):
                raise
            return False
        report |= json.loads(await off_the_loop(len(frame), decompress, frame))
        if not place.get("with_patch"):
            report.pop("patch", None)
        return True

    async def _fetch_report(self, report: Fields) -> bool:
        place = report.pop("whole_in")
        await self.bring_back(report["root"])
        try:
            whole = (await self._run("get", session=report["id"])).result["report"]
        except NotFoundError:
            return False
        if place.get("with_patch"):
            await add_patches(self._connection, [whole])
        else:
            whole.pop("patch", None)
        whole.pop("patch_chain", None)
        report.clear()
        report |= whole
        return True

    async def _put_back(self, archive: Archive, root: str) -> None:
        found, _ = await self._run("archive_return", root=root, patience_ms=_PIECE_MS)
        if "over" in found:
            return
        copy = Copy(found["folder"], root, found["name"])
        step = partial(self._run, "archive_return", root=root, archived=found["archived"], patience_ms=_PIECE_MS)
        try:
            for number in range(found["parts"]):
                part = await archive.get(copy.part(number))
                for piece in await off_the_loop(len(part), from_part, part):
                    await self._put_back_blobs_of(piece, found["conversation"], copy.folder)
                    if "over" in (await step(*piece.values, stage="piece", labels=piece.labels)).result:
                        return
        except MissingObjectError:
            if await self._is_current(copy):
                raise
        else:
            await step(stage="end")

    async def _put_back_blobs_of(self, piece: Piece, conversation: str, folder: str) -> None:
        for (_, key, field), value in zip(piece.labels, piece.values, strict=True):
            if (key, field) == ("session", "past_patch"):
                # Scripts read the patch that one of format 2's forks began with, so it must not be packed.
                (patch,) = await read_blobs(self._connection, conversation, [digest := value.decode()])
                names = {"conversation": conversation, "folder": folder, "digest": digest}
                await self._run("archive_put_blob", patch, is_plain=True, **names)
        if piece.blobs:
            await self.put_back_blobs(conversation, piece.blobs)

    async def _is_current(self, copy: Copy) -> bool:
        """If not, the tree was deleted or archived anew while it was being read."""
        result, _ = await self._run("archive_state", root=copy.root)
        return bool(result.get("copy") == copy.name)

    async def _ask_a_worker(self, root: str) -> None:
        deadline, since = time.monotonic() + _WORKERS_SECONDS, None
        while True:
            result, _ = await self._run("archive_want", root=root, since=since)
            if "over" in result:
                return
            if "problem" in result:
                raise ArchiveError(f"A worker could not bring session {root} back. {result['problem']}")
            if "unserved" in result or time.monotonic() > deadline:
                raise ArchiveError(
                    f"Session {root} is archived, and no worker brings it back. {_REMEDY}, or start a worker with it."
                )
            since = result["since"]
            await asyncio.sleep(_POLL_SECONDS)
