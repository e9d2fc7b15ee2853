"""The loop alone, with a journal in memory."""

import asyncio
import json
from dataclasses import dataclass, field

from squad.core.messages import result_message
from squad.core.reports import Usage
from squad.core.tool import Arguments, Effect, Tool
from squad_workers.agent.history import Compaction
from squad_workers.agent.loop import Agent
from squad_workers.agent.model import Reply
from squad_workers.agent.toolbox import Granted, Toolbox


@dataclass
class MemoryJournal:
    messages: list = field(default_factory=lambda: [{"role": "user", "content": "Go"}])
    steps: int = 0
    measure: None = None
    compaction: Compaction = Compaction()
    call_was_begun: bool = False
    is_over: bool = False

    def check(self):
        pass

    async def record_step(self, messages, usage, *, answer=None, ending=None):
        self.messages += messages
        self.is_over = answer is not None

    async def begin_call(self):
        pass

    async def record_result(self, call, result, *, ran=True):
        self.messages.append(result_message(call.id, result))


@dataclass
class CallsThenAnswers:
    names: list

    async def complete(self, request):
        if request.messages[-1]["role"] == "tool":
            return Reply({"role": "assistant", "content": "Done."}, Usage())
        calls = [{"id": str(i), "function": {"name": name, "arguments": "{}"}} for i, name in enumerate(self.names)]
        return Reply({"role": "assistant", "tool_calls": calls}, Usage())


def test_neighbouring_reads_run_together_and_a_write_runs_alone():
    running, both_reading = [], asyncio.Barrier(2)

    async def read(_context, _arguments):
        running.append("read")
        await both_reading.wait()
        running.remove("read")
        return "read"

    async def write(_context, _arguments):
        return json.dumps(running)

    tools = [Tool("read", "", Effect.READ, Arguments, read), Tool("write", "", Effect.ONCE, Arguments, write)]
    journal, model = MemoryJournal(), CallsThenAnswers(["read", "read", "write", "read", "read"])
    agent = Agent(model, Toolbox(Granted(tool, None) for tool in tools), journal, "", max_iterations=5)

    asyncio.run(asyncio.wait_for(agent.run(), 10))

    results = [(message["tool_call_id"], message["content"]) for message in journal.messages[2:-1]]
    assert results == [("0", "read"), ("1", "read"), ("2", "[]"), ("3", "read"), ("4", "read")]
