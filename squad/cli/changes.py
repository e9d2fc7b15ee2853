"""What the command line says about the files that a session changed."""

from squad.cli.output import say
from squad.client.async_client import AsyncSquad
from squad.core.errors import SquadError
from squad.snapshots.changes import name_some

_IGNORED = "Files that git ignores are not tracked."
NO_CHANGES = f"There are no changes. {_IGNORED}"


def undone(paths: list[str], files: str) -> str:
    return f"Took back the changes to {files}. {_IGNORED}" if paths else f"There is nothing to undo. {_IGNORED}"


async def tell_changes(squad: AsyncSquad, id: str) -> None:
    """A failure here does not change how the run ended."""
    try:
        paths = await (await squad.subagent(id)).changed_files()
    except SquadError as error:
        say(f"Its changes could not be listed. {error}")
        return
    if paths:
        say(f"Changed: {name_some(paths)}")
        say(f"`squad diff {id}` shows the changes, and `squad undo {id}` takes them back.")
