from pathlib import Path

import click

from squad.cli.output import say
from squad.config.settings import Settings
from squad.core.errors import SettingsError
from squad.local.backup import back_up
from squad.local.stack import LocalStack


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def backup(folder: Path) -> None:
    """Copy local mode's sessions to a new FOLDER, while work goes on."""
    settings = Settings.load()
    if settings.hub_url():
        raise SettingsError(
            "This command backs up local mode, but SQUAD_REDIS_URL names a fleet. "
            "Back that up with `redis-cli --rdb`, as docs/backups.md shows, or set SQUAD_MODE=local."
        )
    back_up(LocalStack(settings), folder)
    say(f"Backed up to {folder}. To restore, run `squad down`, and put a copy of it in the place of {settings.home}.")
