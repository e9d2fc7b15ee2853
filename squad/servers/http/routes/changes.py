"""What a session did to files."""

from squad.core.reports import Record
from squad.servers.http import bodies
from squad.servers.http.routes.common import Shared, new_router

router = new_router("changes")


class Diff(Record):
    patch: str
    warnings: list[str]
    """Doubts about who changed a file."""


class Paths(Record):
    paths: list[str]


def _paths(paths: list[str]) -> Paths:
    """A file's name need not be UTF-8."""
    return Paths(paths=[path.encode(errors="replace").decode() for path in paths])


@router.get("/sessions/{id}/diff")
async def diff(shared: Shared, id: str) -> Diff:
    """The patch of what the session and its descendants changed."""
    patch, warnings = await shared.diff(id)
    return Diff(patch=patch, warnings=warnings)


@router.get("/sessions/{id}/changed-files")
async def changed_files(shared: Shared, id: str) -> Paths:
    """The files that it changed in a directory on the server. There are none if it is isolated."""
    return _paths(await shared.subagent(id).changed_files())


@router.post("/sessions/{id}/apply")
async def apply(shared: Shared, id: str, body: bodies.Apply | None = None) -> Paths:
    """Merge an isolated session's changes into a repository on the server. A conflict changes nothing."""
    return _paths(await shared.subagent(id).apply(**dict(body or ())))


@router.post("/sessions/{id}/undo")
async def undo(shared: Shared, id: str, body: bodies.Undo | None = None) -> Paths:
    """Take its changes back out of the files, keeping later edits. A conflict changes nothing."""
    return _paths(await shared.subagent(id).undo(**dict(body or ())))
