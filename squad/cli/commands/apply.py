import click

from squad.cli import flags
from squad.cli.connect import connect
from squad.cli.output import say, show, show_json


@click.command()
@click.argument("id")
@click.option("--branch", metavar="NAME", help="Commit the changes to this branch, and leave the files alone.")
@click.option("--message", "-m", metavar="TEXT", help="The commit message for --branch.")
@click.option("--cwd", metavar="DIR", help="A directory in the repository to apply to. Default: this one.")
@flags.as_json
@flags.asynchronous
async def apply(id: str, branch: str | None, message: str | None, cwd: str | None, as_json: bool) -> None:
    """Merge an isolated session's changes into this repository."""
    async with connect(cwd=cwd) as squad:
        paths = await (await squad.subagent(id)).apply(branch=branch, message=message)
    if as_json:
        show_json(paths)
    elif paths:
        say(f"Committed to {branch}:" if branch else "Changed:")
        for path in paths:
            show(path)
    else:
        say("There is nothing new to apply.")
