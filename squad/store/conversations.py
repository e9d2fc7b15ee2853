"""What a conversation holds besides sessions: handoffs and blobs. And its end."""

import asyncio
import re
from dataclasses import dataclass
from typing import Any

from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.reports import Budget
from squad.store.admission import stored_limits
from squad.store.connection import Connection
from squad.store.refusals import MissingValueError
from squad.store.turns import Actor
from squad.store.values import commit, read_blobs, unpack


@dataclass(frozen=True)
class Terms:
    """A conversation, and what its client asks of it. None leaves a term as it is."""

    id: str
    retention: float | None = None
    budget: Budget | None = None

    @property
    def mailbox(self) -> str:
        return f"conversation:{self.id}"

    def stored(self) -> dict[str, Any]:
        retention = {"retention": round(self.retention * 1000)} if self.retention else {}
        return {"id": self.id} | retention | ({"budget": stored_limits(self.budget)} if self.budget else {})


def _checked_path(path: str) -> str:
    """The path in its one spelling, so that `a//b` and `./a/b` name the handoff `a/b`."""
    is_plain = isinstance(path, str) and re.fullmatch(rf"[A-Za-z0-9._/-]{{1,{limits.HANDOFF_PATH_CHARACTERS}}}", path)
    segments = [segment for segment in path.split("/") if segment not in ("", ".")] if is_plain else []
    if not segments or ".." in segments or path.startswith("/") or path.endswith("/"):
        raise InvalidInputError(
            f"'{limits.shorten(str(path), 60)}' is not a handoff path. Use a relative one such as auth/recon.md: at "
            f"most {limits.HANDOFF_PATH_CHARACTERS} characters of A-Z a-z 0-9 . _ / - and no '..' segment."
        )
    return "/".join(segments)


class Conversations:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._run = connection.run

    async def exists(self, conversation: str) -> bool:
        result, _ = await self._run("conversation", conversation=conversation)
        return bool(result["exists"])

    async def save_handoff(self, terms: Terms, path: str, content: str, *, actor: Actor | None = None) -> str:
        path = _checked_path(path)
        limits.check_size("handoff", content, limits.HANDOFF_BYTES, "Split it into several.")
        data = content.encode(errors="replace")
        await commit(
            self._connection, "save_handoff", values=[data], conversation=terms.stored(), path=path, actor=actor
        )
        return path

    async def read_handoff(self, conversation: str, path: str) -> str:
        broken = None
        while True:
            _, (packed,) = await self._run("read_handoff", conversation=conversation, path=_checked_path(path))
            try:
                return (await unpack(self._connection, packed)).decode()
            except MissingValueError:
                # Unless it is the same again, it was replaced while its pieces were being read.
                if packed == broken:
                    raise
                broken = packed

    async def handoffs(self, conversation: str) -> list[str]:
        pages = self._connection.pages("list_handoffs", conversation=conversation, after="")
        return sorted([path.decode() async for _, paths in pages for path in paths])

    async def blob(self, conversation: str, digest: str) -> bytes:
        (content,) = await read_blobs(self._connection, conversation, [digest])
        return content

    async def delete(self, conversation: str) -> None:
        while "more" in (result := await self._delete_batch(conversation, False)):
            pass
        if "folder" in result:
            await self._connection.archive.purge(result["folder"])

    async def delete_batch(self, conversation: str, *, only_expired: bool = False) -> bool:
        """Returns whether more is left. What it has in the archive is left to a worker's chore."""
        return "more" in await self._delete_batch(conversation, only_expired)

    async def _delete_batch(self, conversation: str, only_expired: bool) -> dict[str, Any]:
        result, _ = await self._run("delete", conversation=conversation, only_expired=only_expired)
        if "early" in result:  # A worker is about to take the span of a turn that has just ended.
            await asyncio.sleep(0.05)
        return result
