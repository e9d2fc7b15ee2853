"""What the command line says about the files that a session changed."""

from squad.client.async_client import AsyncSquad
from squad.core.errors import SquadError
from squad.snapshots.changes import name_some

_IGNORED = "Files that git ignores are not tracked."
NO_CHANGES = f"There are no changes. {_IGNORED}"


def undone(paths: list[str], files: str) -> str:
    return f"Took back the changes to {files}. {_IGNORED}" if paths else f"There is nothing to undo. {_IGNORED}"


async def closing_words(squad: AsyncSquad, id: str) -> list[str]:
    """A failure here must not cost the answer."""
    try:
        paths = await (await squad.subagent(id)).changed_files()
    except SquadError as error:
        return [f"Its changes could not be listed. {error}"]
    remedy = f"`squad diff {id}` shows the changes, and `squad undo {id}` takes them back."
    return [f"Changed: {name_some(paths)}", remedy] if paths else []
