"""The longest that one command blocks Redis while a long session is written, claimed, read, forked and followed."""

import asyncio
import os
from pathlib import Path

from benchmarks.results import require, show
from benchmarks.stack import Stack
from squad.core import limits
from squad.core.messages import result_message
from squad.core.reports import Usage
from squad.core.tool import ToolResult
from squad.store.address import Address
from squad.store.event_log import latest_events
from squad.store.store import Store
from squad.store.turns import new_lease

_MESSAGE_BYTES = 2**20
_UNREAD, _PIECES_A_REPLY = 4, 20


def run(quick):
    steps = 3 if quick else 1000
    code = "".join(path.read_text(errors="ignore") for path in sorted(Path(os.__file__).parent.glob("*.py")))
    code = code.encode("ascii", "ignore").decode()
    with Stack("--slowlog-log-slower-than", "100", "--slowlog-max-len", "100000") as stack, asyncio.Runner() as runner:
        client, store = stack.redis.client, Store(Address.parse(stack.redis.url), patience=5)

        def report(what):
            slowest = max((entry["duration"] for entry in client.slowlog_get(100_000)), default=0)
            client.slowlog_reset()
            show(what, slowest / 1000, "ms", at_most=20)

        def claim():
            lease = new_lease(agent.id, "task")
            return lease, runner.run(store.turns.claim(lease, worker="w", lease_seconds=600, lane="unserved", sent=0))

        agent = stack.squad.start(code[:_MESSAGE_BYTES], preset="stranded")
        lease, _ = claim()
        report("Starting and claiming a task of 1 MiB")
        position = runner.run(_write(store.turns, lease, code, steps))
        report(f"Writing {steps:,} steps with the largest results")
        for _ in range(_UNREAD):
            agent.message(code[:_MESSAGE_BYTES])
        runner.run(store.turns.record(lease, position, [{"role": "assistant", "content": "Done."}]))
        runner.run(store.turns.release(lease))
        report(f"Taking in {_UNREAD} messages of 1 MiB at one step")
        length = position + 1 + _UNREAD
        require(len(claim()[1].messages) == length, "the claim lacks messages.")
        report("Claiming it again")
        require(len(agent.transcript()) == length, "the transcript lacks messages.")
        runner.run(store.transcripts.page(agent.id, steps, 500))
        report("Reading it whole, and a page from its middle")
        require(len(agent.fork(code[:_MESSAGE_BYTES], step=steps).transcript()) > position, "the fork lacks messages.")
        report("Forking it with a message of 1 MiB, and reading the fork")
        events = sum(1 for _ in agent.events(follow=False, text=True))
        require(events > steps * _PIECES_A_REPLY, "the log lacks events.")
        runner.run(latest_events(store.connection, [agent.id]))
        report(f"Following its {events:,} events")
        runner.run(store.close())


async def _write(turns, lease, code, steps):
    """As a worker does. Returns the transcript's length."""
    size = limits.TOOL_OUTPUT_CHARACTERS
    pieces = [{"type": "text", "offset": 0, "text": code[:100]}] * _PIECES_A_REPLY
    for step in range(steps):
        call = {"id": str(step), "type": "function", "function": {"name": "lookup", "arguments": "{}"}}
        result = ToolResult.success(code[step * size % (len(code) - size) :][:size])
        messages = [{"role": "assistant", "tool_calls": [call]}, result_message(call["id"], result)]
        await turns.record(lease, 1 + 2 * step, messages, events=pieces, usage=Usage(requests=1))
    return 1 + 2 * steps
