"""Puts a tree's asks to the person at the terminal, one at a time."""

import asyncio
import sys
import termios
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.input import create_input
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.output import create_output

from squad.cli import ask_view
from squad.cli.connect import stop
from squad.cli.output import say
from squad.cli.tree import Agent, Tree
from squad.client import ask_text
from squad.client.async_client import AsyncSquad
from squad.core.asks import Ask
from squad.core.errors import ConflictError, InvalidInputError, NotFoundError, StoreUnavailableError

# Keys that were meant for something else, such as the end of a chat message, must not answer.
_DEAF_SECONDS = 0.5
_POLL_SECONDS = 0.5


class InterruptError(Exception):
    """Ctrl-C, which the prompt reads as a key."""


class Prompter:
    def __init__(self, squad: AsyncSquad) -> None:
        self._squad = squad
        self._put: set[str] = set()

    def next_in(self, tree: Tree) -> Agent | None:
        """The agent that has waited longest, of those whose ask has not been put yet."""
        due = [agent for agent in tree.asking if agent.ask not in self._put]
        return min(due, key=lambda agent: agent.since, default=None)

    async def put(self, tree: Tree, agent: Agent) -> None:
        """Returns once its ask is answered, here or elsewhere, or is left open.

        Nothing else may print meanwhile: whatever stood between the request and the prompt could pass for the request.
        """
        id = agent.ask
        report = await (await self._squad.subagent(agent.id)).get()
        self._put.add(id or "")
        for ask in report.asks:
            if ask.id == id:
                await _put_to_person(self._squad, ask, tree.path_to(agent))


async def _put_to_person(squad: AsyncSquad, ask: Ask, agent: str) -> None:
    ask_view.draw(ask, agent, sys.stderr)
    typing, closing = asyncio.create_task(_read_decision(ask)), asyncio.create_task(_until_closed(squad, ask))
    try:
        await asyncio.wait((typing, closing), return_when=asyncio.FIRST_COMPLETED)
        was_typed = typing.done()
    finally:
        await stop(typing, closing)
    if not was_typed:
        closing.result()
        say("It was answered elsewhere, or is no longer needed.")
        return
    try:
        await typing.result()()
    except EOFError:
        say(f"Left open. {ask_view.how_to_answer(ask)}")
    except (ConflictError, NotFoundError) as error:
        say(str(error))
    except (InvalidInputError, StoreUnavailableError) as error:
        say(str(error))
        await _put_to_person(squad, ask, agent)


async def _read_decision(ask: Ask) -> Callable[[], Awaitable[None]]:
    keyboard = create_input()
    with keyboard.raw_mode():
        await asyncio.sleep(_DEAF_SECONDS)
        termios.tcflush(sys.stdin, termios.TCIFLUSH)
    clear_typeahead(keyboard)
    session: PromptSession[str] = PromptSession(
        input=keyboard, output=create_output(sys.stderr), interrupt_exception=InterruptError
    )
    if ask.kind == "question":
        words = "Your answer, or an option's number:" if ask.options else "Your answer:"
    else:
        words = "Approve? y(es), a(lways), n(o) [reason]:"
    while True:
        typed = await session.prompt_async([("reverse", words), ("", " ")], handle_sigint=False)
        if decision := _decision(ask, typed.strip()):
            return decision
        say("Ctrl-D leaves it open for later, and Ctrl-C cancels the work.")


def _decision(ask: Ask, typed: str) -> Callable[[], Awaitable[None]] | None:
    if ask.kind == "question":
        return partial(ask.answer, ask_text.chosen(ask, typed)) if typed else None
    if typed.lower() in ("y", "yes", "a", "always"):
        return partial(ask.approve, always=typed.lower().startswith("a"))
    word, _, reason = typed.partition(" ")
    return partial(ask.deny, reason.strip()) if word.lower().rstrip(",.:") in ("n", "no") else None


async def _until_closed(squad: AsyncSquad, ask: Ask) -> None:
    while True:
        await asyncio.sleep(_POLL_SECONDS)
        with suppress(StoreUnavailableError):
            if all(each.id != ask.id for each in (await (await squad.subagent(ask.session_id)).get()).asks):
                return
