"""Stays with a session until it settles, and reports how it ended."""

import asyncio
import json
import signal
from contextlib import nullcontext, suppress
from datetime import UTC, datetime, timedelta

from squad.cli import phrases
from squad.cli.connect import stop
from squad.cli.output import Exit, say, show_content, show_json
from squad.cli.progress import Progress
from squad.cli.tree import Tree
from squad.client.async_client import AsyncSquad
from squad.core.errors import StoreUnavailableError
from squad.core.reports import Check, Report
from squad.core.scheduling import gist_of

_FRAME_SECONDS = 0.125
_SUSPICIOUSLY_LONG = timedelta(seconds=3)
_NOTES_ASKED_FOR = 10
_CHECK_LINES = 20


async def follow(
    squad: AsyncSquad, id: str, progress: Progress, timeout: float | None = None, *, prompts: bool = False
) -> Report:
    """Raises `TimeoutError` as `wait` does. With `prompts`, the tree's asks are put to the person at the terminal."""
    subagent, last, terminal = await squad.subagent(id), None, asyncio.Lock()

    async def read_events(*, live: bool) -> None:
        nonlocal last
        async for event in subagent.events(after=last, descendants=True, follow=live):
            async with terminal:
                last = event.id
                progress.add(event)

    with progress.shown():
        waiting = asyncio.create_task(subagent.wait(timeout))
        asking = _put_asks(squad, progress, terminal) if prompts else _tell_asks(progress.tree)
        showing = (
            read_events(live=True),
            _redraw(progress, terminal),
            tell_notes(squad, progress.tree, terminal),
            asking,
        )
        tasks = {waiting, *map(asyncio.create_task, showing)}
        try:
            while waiting in tasks:
                done, tasks = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
        finally:
            await stop(*tasks)
        await read_events(live=False)
    return waiting.result()


async def _redraw(progress: Progress, terminal: asyncio.Lock) -> None:
    while True:
        await asyncio.sleep(_FRAME_SECONDS)
        async with terminal:
            progress.refresh()


async def _put_asks(squad: AsyncSquad, progress: Progress, terminal: asyncio.Lock) -> None:
    while not progress.tree.asking:
        await asyncio.sleep(_FRAME_SECONDS)
    # Here, because prompt_toolkit is slow to import, and most runs ask nothing.
    from squad.cli.ask_prompt import InterruptError, Prompter

    prompter = Prompter(squad)
    while True:
        if agent := prompter.next_in(progress.tree):
            try:
                async with terminal:
                    with progress.set_aside(), suppress(StoreUnavailableError):
                        await prompter.put(progress.tree, agent)
            except InterruptError:
                signal.raise_signal(signal.SIGINT)
                return
        await asyncio.sleep(_FRAME_SECONDS)


async def _tell_asks(tree: Tree) -> None:
    """From the tree, since the events also replay asks that were answered long ago."""
    told: set[str | None] = set()
    while True:
        await asyncio.sleep(_FRAME_SECONDS)
        for agent in tree.asking:
            if agent.ask not in told:
                told.add(agent.ask)
                say(f"[{agent.label}] waits for a person. `squad asks {agent.id}` shows why.")


async def tell_notes(squad: AsyncSquad, tree: Tree, terminal: asyncio.Lock | None = None) -> None:
    """No event says why a session is not moving, so ask."""
    told: set[str] = set()
    while True:
        await asyncio.sleep(1)
        long_ago = datetime.now(UTC) - _SUSPICIOUSLY_LONG
        stuck = [agent for agent in tree.agents.values() if agent.status == "queued" and agent.since < long_ago]
        for agent in stuck[:_NOTES_ASKED_FOR]:
            note = (await (await squad.subagent(agent.id)).get()).note
            if note and gist_of(note) not in told:
                told.add(gist_of(note))
                async with terminal or nullcontext():
                    say(f"[{agent.label}] is queued. {note}")


def status_of(report: Report) -> Exit:
    return Exit.FAILED if report.status in ("failed", "cancelled") else Exit.OK


def last_lines(check: Check) -> list[str]:
    """Of a failure, which is where test runners sum up."""
    return [] if check.passed else [f"| {line}" for line in check.output.rstrip().splitlines()[-_CHECK_LINES:]]


def conclude(report: Report, *, as_json: bool = False) -> Exit:
    """The answer on stdout, even a partial one, and on stderr what cut it short."""
    if as_json:
        show_json(report)
    elif report.text:
        show_content(_answer(report))
    if report.check:
        for line in last_lines(report.check):
            say(line)
        say(f"The check {phrases.verdict(report.check)}.")
    if report.patch:
        say(f"Its changes are not in your files yet. `squad apply {report.id}` merges them.")
    if report.status == "cancelled":
        say(f"Session {report.id} was cancelled.")
    elif report.status == "failed":
        say(f"Session {report.id} failed: {report.error}")
    if report.attempts and not any(attempt.won for attempt in report.attempts):
        say("With an attempt's id, `squad get` shows its check, and `squad diff` and `squad apply` its changes.")
    return status_of(report)


def _answer(report: Report) -> str:
    """The model's exact text, unless it has wrapped a typed answer in a code fence."""
    if report.output is not None:
        try:
            json.loads(report.text)
        except ValueError:
            return json.dumps(report.output, ensure_ascii=False)
    return report.text
