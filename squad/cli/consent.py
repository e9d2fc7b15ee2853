"""Says so, and asks, before agents run commands without a sandbox."""

import asyncio
import signal
import sys
from typing import Any

import click

from squad.cli.output import say
from squad.client.async_client import AsyncSquad
from squad.config import sandboxes
from squad.config.worker_settings import WorkerSettings
from squad.core import tool_names
from squad.store.broker import DEFAULT_QUEUE


async def confirm_unsandboxed(squad: AsyncSquad, preset: str, options: dict[str, Any]) -> None:
    """Call it before starting a session of `preset`. Raises `click.Abort` if the user declines.

    If the user would rather approve each command, it adds that to the session's `options`.
    """
    if set(tool_names.RUN) <= set(options.get("approve", ())):
        return
    queue = options.get("queue")
    chosen = await squad.preset(preset)
    delegates = "start_subagent" in chosen.tools
    if not (delegates or set(tool_names.RUN) & set(chosen.tools)) or chosen.sandbox or not chosen.network:
        return  # It runs no commands, or the worker will refuse to run them unconfined.
    mode = WorkerSettings.load().sandbox
    if squad.is_local:
        cause = (await asyncio.to_thread(sandboxes.for_mode, mode)).problem
    else:
        cause = await _fleets_problem(squad, None if delegates else queue or chosen.queue or DEFAULT_QUEUE)
    if not cause:
        return
    user = "you" if squad.is_local else "the worker's user"
    say(f"Commands will run without a sandbox, as {cause}. An agent can do whatever {user} can.")
    can_answer = mode != "off" and sys.stdin.isatty() and sys.stderr.isatty()
    if can_answer and _wants_to_approve(is_possible=options.get("asks", False)):
        options["approve"] = (*options.get("approve", ()), *tool_names.RUN)


async def _fleets_problem(squad: AsyncSquad, queue: str | None) -> str:
    """Subagents may go to any queue, which None stands for."""
    workers = [worker for worker in await squad.workers() if queue is None or queue in worker.queues]
    lacking = sum(not worker.sandbox for worker in workers)
    return f"the fleet has workers without one ({lacking} of {len(workers)})" if lacking else ""


def _wants_to_approve(*, is_possible: bool) -> bool:
    # asyncio's own handler would only cancel the task, and leave the prompt waiting.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        choices = ["y", "yes", "n", "no", *(["e", "each"] if is_possible else [])]
        each = "e(ach command needs my approval), " if is_possible else ""
        say("SQUAD_SANDBOX=off skips this question.")
        choice: str = click.prompt(
            f"Go on? y(es), {each}n(o)", "n", type=click.Choice(choices, False), show_choices=False, err=True
        )
    finally:
        signal.signal(signal.SIGINT, previous)
    if choice.startswith("n"):
        raise click.Abort
    return choice.startswith("e")
