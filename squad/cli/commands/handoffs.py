from contextlib import suppress
from pathlib import Path, PurePosixPath

import click

from squad.cli import flags, phrases
from squad.cli.connect import connect
from squad.cli.output import say, show, show_content, show_json
from squad.client.async_client import AsyncSquad
from squad.core.errors import ConflictError, InvalidInputError, NotFoundError
from squad.core.limits import shorten


@click.command()
@click.argument("id", required=False)
@click.argument("path", required=False)
@click.option("--export", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write them as files.")
@click.option("--force", is_flag=True, help="Let --export replace files.")
@flags.together(flags.conversation, flags.as_json)
@flags.asynchronous
async def handoffs(
    id: str | None, path: str | None, export: Path | None, force: bool, conversation: str | None, as_json: bool
) -> None:
    """List, print or export a conversation's handoffs.

    ID is a conversation's or a session's; without it, the most recent conversation is used. PATH names one handoff.
    """
    async with connect() as squad:
        named, path = await _understand(squad, id, path)
        chosen = named or (await squad.conversation_of(conversation) if conversation else await _most_recent(squad))
        try:
            async with squad.join(chosen) as joined:
                paths = await joined.handoffs() if path is None else [path]
                wanted = paths if export or path is not None else []
                contents = {each: await joined.read_handoff(each) for each in wanted}
        except NotFoundError:
            if named:
                raise
            what = f"'{shorten(str(path), 80)}' is no session, no conversation, and no handoff of conversation {chosen}"
            raise NotFoundError(f"{what}. `squad ls` and `squad handoffs` show what there is.") from None
    if export:
        _export(contents, export, force)
    if not (named or conversation):
        say(f"Using the most recent conversation, {chosen}.")
    if export:
        say(f"Wrote {phrases.count(len(contents), 'handoff')} to {export}.")
    if as_json:
        show_json(paths if path is None else {"path": path, "content": contents[path]})
    elif path is not None and not export:
        show_content(contents[path], end_line=False)
    elif not export:
        show("\n".join(paths)) if paths else say("It has no handoffs.")


async def _understand(squad: AsyncSquad, id: str | None, path: str | None) -> tuple[str | None, str | None]:
    """The conversation and the path. A lone argument that is no id is a path."""
    if id is None:
        return None, None
    if path is not None:
        return await squad.conversation_of(id), path
    with suppress(NotFoundError):
        return await squad.conversation_of(id), None
    return None, id


async def _most_recent(squad: AsyncSquad) -> str:
    for report in await squad.recent(1):
        return report.conversation
    raise NotFoundError("There are no sessions yet, and so no recent conversation. `squad run TASK` starts one.")


def _export(contents: dict[str, str], folder: Path, force: bool) -> None:
    try:
        _check_export(contents, folder, force)
        for path, content in contents.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content.encode())
    except OSError as error:
        raise InvalidInputError(f"Cannot write {error.filename} ({error.strerror}). Choose another folder.") from None


def _check_export(contents: dict[str, str], folder: Path, force: bool) -> None:
    """Models chose these names, so look at all of them before writing any."""
    for path, content in contents.items():
        file = folder / path
        if clash := contents.keys() & set(map(str, PurePosixPath(path).parents)):
            raise ConflictError(f"The handoff {min(clash)} is also the folder of {path}. Export them one by one.")
        if ".git" in path.lower().split("/") or not file.resolve().is_relative_to(folder.resolve()):
            raise ConflictError(f"{file} is in a .git folder, or behind a link out of {folder}. Print it instead.")
        if not force and file.exists() and file.read_bytes() != content.encode():
            raise ConflictError(f"{file} exists with other content. Choose another folder, or add --force.")
