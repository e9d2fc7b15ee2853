"""The options and arguments that commands share."""

import asyncio
import codecs
import functools
import math
import sys
from collections.abc import Callable, Coroutine
from typing import Any, ParamSpec, TypeVar

import click

from squad.core import limits
from squad.core.errors import InvalidInputError
from squad.core.reports import Budget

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


class Seconds(click.FloatRange):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        seconds = float(super().convert(value, param, ctx))
        if not math.isfinite(seconds):
            self.fail(f"{value} is not a number of seconds.", param, ctx)
        return seconds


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


def _budget(_context: click.Context, _parameter: click.Parameter, dollars: float | None) -> Budget | None:
    return None if dollars is None else Budget(usd=dollars)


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
    click.option("--label", help="A short name for displays."),
    click.option("--instructions", help="Added to the preset's prompt."),
    click.option("--max-iterations", type=click.IntRange(1), metavar="N", help="The most model calls in a turn."),
    click.option("--timeout", type=Seconds(0, min_open=True), help="Fail a turn that takes longer."),
    click.option("--queue", metavar="NAME", help="The fleet's queue to run on."),
    click.option(
        "--max-cost", "budget", type=float, metavar="DOLLARS", callback=_budget, help="A hard cap on spending."
    ),
    click.option("--isolation", type=click.Choice(["worktree"]), help="Work on a copy; `squad apply` merges it."),
    click.option("--base", metavar="ID", help="Work on a copy of that isolated session's files."),
    click.option("--repo", metavar="URL", help="Work on a clone that the worker makes."),
    click.option("--ref", help="The commit, branch or tag of --repo."),
)
session = together(session_without_key, key)
