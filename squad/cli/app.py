"""Finds a command by name, runs it, and turns every error into one line and an exit status."""

import atexit
import gc
import logging
import os
import sys
from importlib import import_module
from typing import Any, NoReturn

import click

from squad.cli.output import Exit, say
from squad.core.errors import SquadError
from squad.core.version import __version__

# Each command, in the order of the help, and the module in commands/ that defines it under that name.
COMMANDS = {
    "run": "start",
    "chat": "chat",
    "start": "start",
    "map": "map",
    "message": "sessions",
    "fork": "fork",
    "get": "sessions",
    "wait": "sessions",
    "asks": "asks",
    "approve": "asks",
    "deny": "asks",
    "answer": "asks",
    "cancel": "cancel",
    "ls": "ls",
    "usage": "usage",
    "logs": "logs",
    "handoffs": "handoffs",
    "apply": "apply",
    "diff": "undo",
    "undo": "undo",
    "rm": "cancel",
    "presets": "catalog",
    "skills": "catalog",
    "serve": "serve",
    "mcp": "mcp",
    "worker": "worker",
    "doctor": "doctor",
    "flower": "flower",
    "metrics": "metrics",
    "backup": "backup",
    "restore": "backup",
    "down": "down",
    "demo": "demo",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(import_module(f"squad.cli.commands.{COMMANDS[cmd_name]}"), cmd_name)
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            # Python flushes both streams again as it exits, and would complain.
            for descriptor in (1, 2):
                os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
            return Exit.CLOSED_PIPE


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="squad %(version)s")
def _squad() -> None:
    """Run background LLM subagents on a Celery fleet. `squad demo` shows how, and needs no key."""


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"squad: {record.getMessage()}")


def main() -> NoReturn:
    """A command returns its exit status, or None for success."""
    # Most of a short command's time goes to imports and to the exit, and much of that to collecting no garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    logging.getLogger("squad").addHandler(_Warnings(logging.WARNING))
    try:
        sys.exit(_squad.main(prog_name="squad", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "squad"
        say(f"squad: {error.format_message()} See `{command} --help`.")
    except SquadError as error:
        say(f"squad: {error}")
    except click.Abort:
        sys.exit(Exit.FAILED)
    sys.exit(Exit.BAD_USAGE)
