"""The `squad` command. app.py holds the table of commands."""

from squad.cli.app import main

__all__ = ["main"]
