"""Starts a session that Ctrl-C cancels."""

import asyncio
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import click

from squad.cli.connect import stop
from squad.cli.follow import follow
from squad.cli.output import can_prompt, say
from squad.cli.progress import PlainProgress, progress_for_stderr
from squad.client.async_client import AsyncSquad, AsyncSubagent
from squad.core.reports import Report

_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@asynccontextmanager
async def interruptible() -> AsyncIterator[asyncio.Event]:
    """The first Ctrl-C or SIGTERM sets the event. The second aborts the block."""
    loop, task, interrupted = asyncio.get_running_loop(), asyncio.current_task(), asyncio.Event()
    assert task

    def interrupt() -> None:
        if interrupted.is_set():
            task.cancel()
        else:
            interrupted.set()
            say("Cancelling. Press Ctrl-C again to leave at once.")

    previous = {number: signal.getsignal(number) for number in _SIGNALS}
    for number in _SIGNALS:
        loop.add_signal_handler(number, interrupt)
    try:
        yield interrupted
    except asyncio.CancelledError:
        say("Left without waiting. `squad ls` shows what has not settled.")
        raise click.Abort from None
    finally:
        for number, handler in previous.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)


async def launch(squad: AsyncSquad, task: str, **options: Any) -> AsyncSubagent:
    """Never abandon this half-way: only its end tells whether there is a session to cancel."""
    slow = asyncio.get_running_loop().call_later(1, say, "Starting the local worker…") if squad.is_local else None
    try:
        subagent = await squad.start(task, **options)
    finally:
        if slow:
            slow.cancel()
    # With a key that was used before, this is not the client's conversation.
    say(f"Session {subagent.id} in conversation {(await subagent.get()).conversation}")
    return subagent


async def run_to_the_end(squad: AsyncSquad, task: str, **options: Any) -> Report:
    async with interruptible() as interrupted:
        subagent = await launch(squad, task, **options)

        async def cancel_when_interrupted() -> None:
            await interrupted.wait()
            await subagent.cancel()

        progress, prompts = progress_for_stderr(PlainProgress), options.get("asks", False) and can_prompt(sys.stderr)
        following = asyncio.create_task(follow(squad, subagent.id, progress, prompts=prompts))
        cancelling = asyncio.create_task(cancel_when_interrupted())
        try:
            await asyncio.wait((following, cancelling), return_when=asyncio.FIRST_COMPLETED)
            if cancelling.done():
                cancelling.result()  # A cancel that failed must not look like one that is slow.
            return await following
        finally:
            await stop(following, cancelling)
