"""The files of isolated sessions."""

from collections.abc import Sequence
from typing import NamedTuple

from squad.snapshots.files import Files
from squad.store.connection import Connection
from squad.store.patches import PatchWriter


class StoredWorkspace(NamedTuple):
    conversation: str
    label: str
    is_settled: bool
    start: Files
    current: Files
    applied: list[str]
    """The session's trees that were applied to the destination asked about, in order."""
    lacks_patch: bool
    """It is a fork that began with changes, and no worker has made their patch yet."""
    patch_chain: str


class Workspaces:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._run = connection.run

    async def read(
        self, session: str, *, conversation: str | None = None, destination: str | None = None
    ) -> StoredWorkspace:
        result, layers = await self._run(
            "workspace", session=session, conversation=conversation, destination=destination
        )
        start = Files.model_validate_json(result["files"])
        current = start.after(result["tree"], *map(bytes.decode, layers)) if "tree" in result else start
        applied = result["applied"].split()
        about = result["conversation"], result["label"], result["settled"]
        patch = result.get("lacks_patch", False), result.get("patch_chain", "")
        return StoredWorkspace(*about, start, current, applied, *patch)

    def patch_writer(self, conversation: str, chain: str) -> PatchWriter:
        return PatchWriter(self._connection, conversation, chain)

    async def missing_layers(self, conversation: str, layers: Sequence[str]) -> list[str]:
        _, missing = await self._run("missing_blobs", conversation=conversation, digests=layers)
        return [name.decode() for name in missing]

    async def note_applied(self, session: str, destination: str, tree: str) -> None:
        await self._run("note_applied", session=session, destination=destination, tree=tree)
