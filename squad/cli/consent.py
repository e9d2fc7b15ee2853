"""Says so, and asks, before agents run commands without a sandbox."""

import asyncio
import signal
import sys

import click

from squad.cli.output import say
from squad.client.async_client import AsyncSquad
from squad.config import bubblewrap
from squad.config.worker_settings import WorkerSettings
from squad.core import tool_names
from squad.store.broker import DEFAULT_QUEUE


async def confirm_unsandboxed(squad: AsyncSquad, preset: str, queue: str | None = None) -> None:
    """Raises `click.Abort` if the user declines. Call it before starting a session of `preset`."""
    chosen = await squad.preset(preset)
    delegates = "start_subagent" in chosen.tools
    if not (delegates or set(tool_names.RUN) & set(chosen.tools)) or chosen.sandbox or not chosen.network:
        return  # It runs no commands, or the worker will refuse to run them unconfined.
    mode = WorkerSettings.load().sandbox
    if squad.is_local:
        cause = (await asyncio.to_thread(bubblewrap.for_mode, mode)).problem
    else:
        cause = await _fleets_problem(squad, None if delegates else queue or chosen.queue or DEFAULT_QUEUE)
    if not cause:
        return
    user = "you" if squad.is_local else "the worker's user"
    say(f"Commands will run without a sandbox, as {cause}. An agent can do whatever {user} can.")
    if mode != "off" and sys.stdin.isatty() and sys.stderr.isatty():
        _ask()


async def _fleets_problem(squad: AsyncSquad, queue: str | None) -> str:
    """Subagents may go to any queue, which None stands for."""
    workers = [worker for worker in await squad.workers() if queue is None or queue in worker.queues]
    lacking = sum(not worker.sandbox for worker in workers)
    return f"the fleet has workers without one ({lacking} of {len(workers)})" if lacking else ""


def _ask() -> None:
    # asyncio's own handler would only cancel the task, and leave the prompt waiting.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        click.confirm("Go on? SQUAD_SANDBOX=off skips this question.", abort=True, err=True)
    finally:
        signal.signal(signal.SIGINT, previous)
