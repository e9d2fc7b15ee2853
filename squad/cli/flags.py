"""The options and arguments that commands share."""

import asyncio
import codecs
import functools
import sys
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import click

from squad.cli.option_flags import Seconds as Seconds
from squad.cli.option_flags import flags_of, optional
from squad.cli.schema_file import read_schema
from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.options import Options

P = ParamSpec("P")
T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[..., Any])


def asynchronous(command: Callable[P, Coroutine[Any, Any, T]]) -> Callable[P, T]:
    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> T:
        return asyncio.run(command(*args, **kwargs))

    return run


def together(*decorators: Callable[[Any], Any]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def text_or_stdin(what: str, text: str) -> str:
    """Read it once the command line has been accepted, so that a mistake there does not use up the input."""
    if text != "-":
        return text
    data = sys.stdin.buffer.read(len(codecs.BOM_UTF8) + limits.TEXT_BYTES + 1)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        # The read may have stopped inside a character.
        if len(data) > limits.TEXT_BYTES:
            limits.check_text(what, data.decode(errors="replace"))
        raise InvalidInputError(f"The {what} on standard input is not UTF-8 text. Convert it first.") from None


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
key = click.option("--key", help="Repeating the command with this key does nothing twice.")
conversation = click.option(
    "--conversation", metavar="ID", envvar="SQUAD_CONVERSATION", show_envvar=True, help="Join this conversation."
)
project = together(
    click.option("--cwd", metavar="DIR", help="The project's directory. Default: this one."),
    click.option("--no-project-files", is_flag=True, help="Ignore the project's presets, skills and AGENTS.md."),
)
# What `connect` takes.
client = together(
    click.option("--model", metavar="PROVIDER/ID", help="The model for this agent and all its subagents."),
    project,
    conversation,
)
# What `Squad.start` takes, besides the preset.
session_without_key = together(
    *flags_of(Options),
    optional("--output", "--output-schema", type=read_schema, metavar="FILE", help="A JSON Schema for the answer."),
)
session = together(session_without_key, key)
