import click

from squad.cli import flags
from squad.cli.changes import NO_CHANGES, undone
from squad.cli.connect import connect
from squad.cli.output import one_line, say, show, show_content, show_json
from squad.cli.phrases import count


@click.command()
@click.argument("id")
@flags.asynchronous
async def diff(id: str) -> None:
    """Print what a session and its subagents changed, as a patch."""
    async with connect() as squad:
        agent = await squad.subagent(id)
        if patch := await agent.diff():
            show_content(patch)
            return
        attempts = (await agent.get()).attempts
    if attempts and not any(attempt.won for attempt in attempts):
        say(f"No attempt has won. Give the id of one to see its changes: {', '.join(each.id for each in attempts)}")
    else:
        say(NO_CHANGES)


@click.command()
@click.argument("id")
@click.option("--force", is_flag=True, help="Also take back changes that somebody else may have made.")
@click.option("--cwd", metavar="DIR", help="Where an isolated session's changes were applied. Default: here.")
@flags.as_json
@flags.asynchronous
async def undo(id: str, force: bool, cwd: str | None, as_json: bool) -> None:
    """Take a session's changes back out of your files."""
    async with connect(cwd=cwd) as squad:
        paths = await (await squad.subagent(id)).undo(force=force)
    if as_json:
        show_json(paths)
        return
    say(undone(paths, count(len(paths), "file")))
    for path in paths:
        show(one_line(path))
