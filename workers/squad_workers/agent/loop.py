"""One attempt at a turn: call the model, run its tools, record each as it happens, repeat."""

import asyncio
from dataclasses import dataclass
from itertools import takewhile

from squad.core.messages import Message
from squad.core.tool import Effect, ToolResult
from squad_workers.agent.answers import Verdict, judge
from squad_workers.agent.context import Context
from squad_workers.agent.journal import Ending, Journal, TurnFailedError
from squad_workers.agent.model import Model, Reply
from squad_workers.agent.repeats import reason_to_stop, with_warning
from squad_workers.agent.toolbox import Toolbox
from squad_workers.agent.transcript import Call, calls_of, open_calls, text_of

_PARALLEL_READS = 8
_EMPTY_REPLIES = 3
_NUDGE: Message = {"role": "user", "content": "Your reply was empty. Call a tool, or give your final answer."}
_UNKNOWN_OUTCOME = ToolResult.failure(
    "the worker stopped while this call ran, so its outcome is unknown. "
    "It was not run again. Check what it did before you repeat it."
)
_CUT_SHORT = {
    "length": Ending("max_tokens", "The reply was cut off at the model's output limit. Ask for less at a time."),
    "budget": Ending("budget", "The reply was cut off where the budget ran out."),
    "filtered": Ending("error", "The provider's content filter stopped the reply."),
}


@dataclass
class Agent:
    model: Model
    toolbox: Toolbox
    journal: Journal
    system_prompt: str
    max_iterations: int
    window: int | None = None
    output_schema: str | None = None

    async def run(self) -> None:
        context = Context(self.model, self.journal, self.system_prompt, self.toolbox, self.window)
        while not self.journal.is_over:
            self.journal.check()
            if calls := open_calls(self.journal.messages):
                await self._run_next(calls)
            else:
                self._check_limits()
                await self._record(await context.ask())

    def _check_limits(self) -> None:
        if self.journal.steps >= self.max_iterations:
            problem = f"It reached its limit of {self.max_iterations} model calls. Send a message to let it go on."
            raise TurnFailedError("max_iterations", problem)
        if reason := reason_to_stop(self.journal.messages):
            raise TurnFailedError("error", reason)

    async def _record(self, reply: Reply) -> None:
        text = text_of(reply.message)
        if reply.finish in _CUT_SHORT:
            # Its tool calls may be incomplete, so only the text is kept.
            kept = [{"role": "assistant", "content": text}] if text.strip() else []
            await self.journal.record_step(kept, reply.usage, ending=_CUT_SHORT[reply.finish])
        elif calls_of(reply.message):
            await self.journal.record_step([reply.message], reply.usage)
        elif text.strip():
            verdict = await asyncio.to_thread(judge, text, self.output_schema) if self.output_schema else Verdict()
            await self.journal.record_step([reply.message], reply.usage, answer=verdict)
        elif list(self.journal.messages[1 - _EMPTY_REPLIES :]) == [_NUDGE] * (_EMPTY_REPLIES - 1):
            ending = Ending("error", f"The model gave {_EMPTY_REPLIES} empty replies in a row. Try another model.")
            await self.journal.record_step([], reply.usage, ending=ending)
        else:
            await self.journal.record_step([_NUDGE], reply.usage)

    async def _run_next(self, calls: list[Call]) -> None:
        call, effect = calls[0], self.toolbox.effect(calls[0])
        if self.journal.call_was_begun:
            await self.journal.record_result(call, _UNKNOWN_OUTCOME, ran=False)
        elif effect is Effect.READ:
            reads = takewhile(lambda call: self.toolbox.effect(call) is Effect.READ, calls[:_PARALLEL_READS])
            await self._run_together(list(reads))
        else:
            if effect is Effect.ONCE:
                await self.journal.begin_call()
            await self._record_result(call, await self.toolbox.run(call))

    async def _record_result(self, call: Call, result: ToolResult) -> None:
        await self.journal.record_result(call, with_warning(self.journal.messages, result))

    async def _run_together(self, calls: list[Call]) -> None:
        others = [asyncio.create_task(self.toolbox.run(call)) for call in calls[1:]]
        try:
            await self._record_result(calls[0], await self.toolbox.run(calls[0]))
            for call, task in zip(calls[1:], others, strict=True):
                await self._record_result(call, await task)
        finally:
            for task in others:
                task.cancel()
            await asyncio.gather(*others, return_exceptions=True)
