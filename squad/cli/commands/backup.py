from pathlib import Path

import click

from squad.cli.output import say
from squad.config.settings import Settings
from squad.core.errors import SettingsError
from squad.local.backup import back_up, restore_backup
from squad.local.stack import LocalStack


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
def backup(folder: Path) -> None:
    """Copy local mode's sessions to a new FOLDER, while work goes on."""
    settings = _local_settings()
    back_up(LocalStack(settings), folder)
    say(f"Backed up {settings.home} to {folder}. `squad restore` brings it back.")
    if settings.archive_url:
        say("The archive that SQUAD_ARCHIVE_URL names is not in it. Copy that now, as docs/backups.md shows.")


@click.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
def restore(folder: Path) -> None:
    """Fill an empty SQUAD_HOME from the backup in FOLDER."""
    home = _local_settings().home
    restore_backup(folder, home)
    say(f"Restored {folder} to {home}. `squad ls` shows the sessions, and `squad wait ID` resumes unfinished work.")


def _local_settings() -> Settings:
    settings = Settings.load()
    if settings.hub_url():
        raise SettingsError(
            "This command is for local mode, but SQUAD_REDIS_URL names a fleet. "
            "Use Redis's own snapshot, as docs/backups.md shows, or set SQUAD_MODE=local."
        )
    return settings
