"""Values that can be large. Redis serves nobody else during a command, so none carries more than a piece of one.

A value is compressed. If it is small then, the script that stores it is given it. Otherwise its pieces go first, as an
upload, and the script is given only that upload's name. What the script is given and stores is the packed value. An
upload that no script keeps is discarded by its writer, or by the sweeper if the writer died.
"""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from squad.core.errors import SquadError, StoreUnavailableError
from squad.store.connection import Connection, Outcome
from squad.store.outages import FULL, diagnose
from squad.store.packing import compress, decompress
from squad.store.refusals import LeaseLostError, TurnStoppedError, refusal

T = TypeVar("T")
Item = TypeVar("Item")

# Just under one of the sizes that Redis's allocator rounds up to.
PIECE_BYTES = 512 * 1024 - 64
# Formats 1 and 2 stored values plain. No text, image or git pack begins like these.
_INLINE, _IN_PIECES = b"\xffsquad:z", b"\xffsquad:p"
_INLINE_BYTES = 128 * 1024
"""Of all the values of one script together."""
_QUICK_BYTES = 64 * 1024
_AT_ONCE = 4
_DIGESTS_IN_A_SCRIPT = 500
_LEAST_LIFETIME_MS = 60_000
_SLOWEST_BYTES_PER_MS = 100


async def commit(
    connection: Connection, script: str, /, *raw: bytes, values: Sequence[bytes], **arguments: Any
) -> Outcome:
    """Run the script with the packed `values` after its other raw values."""
    frames = [await off_the_loop(len(value), compress, value) for value in values]
    while True:
        packed, uploads = _pack(frames)
        if not uploads:
            return await connection.run(script, *raw, *packed, **arguments)
        counts = {upload: len(pieces) for upload, pieces in uploads.items()}
        try:
            await _upload(connection, uploads, arguments.get("lease") or arguments.get("actor"))
            outcome = await connection.run(script, *raw, *packed, uploads=counts, **arguments)
        except BaseException as error:
            if _can_tidy_up_after(error):
                await _discard(connection, list(uploads))
            raise
        await _discard(connection, list(uploads))
        if "lost_upload" not in outcome.result:
            return outcome


async def unpack(connection: Connection, packed: bytes) -> bytes:
    if packed.startswith(_INLINE):
        frame = packed.removeprefix(_INLINE)
    elif packed.startswith(_IN_PIECES):
        upload, count = packed.removeprefix(_IN_PIECES).decode().split()

        async def read(index: int) -> bytes:
            _, found = await connection.run("read_piece", upload=upload, index=index)
            if not found:
                raise refusal({"refused": "blob", "detail": upload})
            return found[0]

        frame = b"".join(await few_at_once(read, range(int(count))))
    else:
        return packed
    return await off_the_loop(len(frame), decompress, frame)


async def read_blobs(connection: Connection, conversation: str, digests: Sequence[str]) -> list[bytes]:
    blobs: list[bytes] = []
    while wanted := digests[len(blobs) : len(blobs) + _DIGESTS_IN_A_SCRIPT]:
        result, page = await connection.run("read_blob", conversation=conversation, digests=wanted)
        blobs += [await unpack(connection, packed) for packed in page]
        if "folder" in result:
            blobs.append(await connection.archive.blob(result["folder"], wanted[len(page)]))
    return blobs


async def off_the_loop(size: int, work: Callable[..., T], *arguments: Any) -> T:
    """Little work is done at once, since a thread would cost more."""
    return work(*arguments) if size <= _QUICK_BYTES else await asyncio.to_thread(work, *arguments)


async def few_at_once(action: Callable[[Item], Awaitable[T]], items: Sequence[Item]) -> list[T]:
    """Nothing is still under way when one of them raises."""
    results: list[T] = []
    for first in range(0, len(items), _AT_ONCE):
        for result in await asyncio.gather(*map(action, items[first : first + _AT_ONCE]), return_exceptions=True):
            if isinstance(result, BaseException):
                raise result
            results.append(result)
    return results


def _pack(frames: Sequence[bytes]) -> tuple[list[bytes], dict[str, list[memoryview]]]:
    packed, uploads, room = [], {}, _INLINE_BYTES
    for frame in frames:
        if len(frame) <= room:
            room -= len(frame)
            packed.append(_INLINE + frame)
        else:
            upload = secrets.token_hex(12)
            uploads[upload] = [memoryview(frame)[at : at + PIECE_BYTES] for at in range(0, len(frame), PIECE_BYTES)]
            packed.append(_IN_PIECES + f"{upload} {len(uploads[upload])}".encode())
    return packed, uploads


async def _upload(connection: Connection, uploads: dict[str, list[memoryview]], lease: object) -> None:
    pieces = [(upload, index, piece) for upload, each in uploads.items() for index, piece in enumerate(each)]
    lifetime_ms = _LEAST_LIFETIME_MS + sum(len(piece) for *_, piece in pieces) // _SLOWEST_BYTES_PER_MS

    async def put(item: tuple[str, int, memoryview]) -> None:
        upload, index, piece = item
        await connection.run(
            "put_piece", bytes(piece), upload=upload, index=index, lifetime_ms=lifetime_ms, lease=lease
        )

    await few_at_once(put, pieces)


def _can_tidy_up_after(error: BaseException) -> bool:
    if isinstance(error, StoreUnavailableError):
        return diagnose(error.__context__ or error) is FULL
    return isinstance(error, SquadError | LeaseLostError | TurnStoppedError)


async def _discard(connection: Connection, uploads: Sequence[str]) -> None:
    with suppress(SquadError):
        await connection.run("discard_uploads", discarded=uploads)
