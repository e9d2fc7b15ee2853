"""What sessions that are not isolated did to the directories that they work in."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

from squad.core.blobs import Blob
from squad.snapshots.edits import Edit
from squad.store.connection import Connection
from squad.store.turns import Lease
from squad.store.values import commit

_FORGET_AT_ONCE = 1000


class StoredEdits(NamedTuple):
    """Of a session and its descendants."""

    conversation: str
    is_settled: bool
    is_isolated: bool
    sessions: set[str]
    edits: list[Edit]
    layers: dict[str, list[str]]
    """By session."""
    problems: list[str]
    """Why some calls were not tracked."""


class Edits:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._run = connection.run

    async def note(
        self,
        lease: Lease,
        stage: Literal["open", "before", "after", "untracked"],
        layer: Blob | None = None,
        **facts: Any,
    ) -> None:
        pack = [layer.data] if layer else []
        await commit(
            self._connection, "note_edit", values=pack, lease=lease, stage=stage, layer=layer and layer.digest, **facts
        )

    async def read(self, session: str) -> StoredEdits:
        result, found = await self._run("edits", session=session)
        is_settled = result["settled"]
        while result["unread"]:
            result, page = await self._run("edits", session=session, unread=result["unread"])
            found += page
            is_settled &= result["settled"]
        stored = StoredEdits(result["conversation"], is_settled, result["isolated"], set(), [], {}, [])
        for each in map(json.loads, found):
            edits = dict(each["edits"])
            if problem := edits.pop("problem", None):
                stored.problems.append(problem)
            stored.sessions.add(each["id"])
            stored.layers[each["id"]] = each["layers"].split()
            parsed = map(json.loads, edits.values())
            stored.edits.extend(Edit(session=each["id"], **edit) for edit in parsed if "before" in edit)
        stored.edits.sort(key=lambda edit: edit.began)
        return stored

    async def forget(self, edits: Sequence[Edit]) -> None:
        for first in range(0, len(edits), _FORGET_AT_ONCE):
            some = edits[first : first + _FORGET_AT_ONCE]
            await self._run("forget_edits", edits=[[edit.session, edit.id] for edit in some])
