"""One stretch of a turn: call the model, run its tools, record each as it happens, repeat."""

import asyncio
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from squad.core.messages import Message
from squad.core.tool import Effect, ToolResult
from squad_workers.agent.answers import Verdict, judge
from squad_workers.agent.approver import Approver, Cleared
from squad_workers.agent.context import Context
from squad_workers.agent.journal import Ending, Journal, TurnFailedError
from squad_workers.agent.model import Model, Reply
from squad_workers.agent.non_answers import is_written_call, without_reasoning
from squad_workers.agent.repeats import reason_to_stop, with_warning
from squad_workers.agent.toolbox import Toolbox
from squad_workers.agent.transcript import Call, calls_of, open_calls, text_of

_PARALLEL_READS = 8
_TRIES = 3
_UNKNOWN_OUTCOME = ToolResult.failure(
    "the worker stopped while this call ran, so its outcome is unknown. "
    "It was not run again. Check what it did before you repeat it."
)
_CUT_SHORT = {
    "length": Ending("max_tokens", "The reply was cut off at the model's output limit. Ask for less at a time."),
    "budget": Ending("budget", "The reply was cut off where the budget ran out."),
    "filtered": Ending("error", "The provider's content filter stopped the reply."),
}


class _Unusable(NamedTuple):
    """A kind of reply that is neither a call nor an answer: what the model is told, and how the last try ends."""

    nudge: str
    ending: Ending


_EMPTY = _Unusable(
    "Your reply was empty. Call a tool, or give your final answer.",
    Ending("error", f"The model gave {_TRIES} empty replies in a row. Try another model."),
)
_CUT = _Unusable(
    "Your reply was cut off at the output limit, so it was dropped and no tool ran. Try again with less: think "
    "briefly, make fewer calls at once, and write a long file in several parts.",
    _CUT_SHORT["length"],
)
_WRITTEN_CALL = _Unusable(
    "Your reply held a tool call written as text, so it was dropped and no tool ran. Make a real tool call, or give "
    "your final answer. If the call was an example in your answer, put it in a code block and add a sentence after it.",
    Ending(
        "error",
        "The model keeps writing tool calls as text. Turn on its server's parsing of tool calls (llama.cpp: --jinja; "
        "vLLM: --enable-auto-tool-choice and --tool-call-parser), or try another model.",
    ),
)
_NUDGES: list[Message] = [{"role": "user", "content": each.nudge} for each in (_EMPTY, _CUT, _WRITTEN_CALL)]


@dataclass
class Agent:
    model: Model
    toolbox: Toolbox
    journal: Journal
    system_prompt: str
    max_iterations: int
    window: int | None = None
    output_schema: str | None = None
    approver: Approver | None = None

    async def run(self) -> None:
        context = Context(self.model, self.journal, self.system_prompt, self.toolbox, self.window)
        while not self.journal.is_over:
            self.journal.check()
            if calls := open_calls(self.journal.messages):
                await self._run_next(calls)
            elif self.journal.messages[-1]["role"] == "assistant":
                # Only a fork begins with an answer.
                await self.journal.keep_answer(await self._judge(text_of(self.journal.messages[-1])))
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
        text, calls = without_reasoning(text_of(reply.message)), calls_of(reply.message)
        message = reply.message if text == text_of(reply.message) else reply.message | {"content": text}
        if reply.finish == "length" and (calls or not text.strip() or self._is_written_call(text)):
            await self._ask_again(_CUT, reply)
        elif reply.finish in _CUT_SHORT:
            # Its tool calls may be incomplete, so only the text is kept.
            kept = [{"role": "assistant", "content": text}] if text.strip() else []
            await self.journal.record_step(kept, reply.usage, ending=_CUT_SHORT[reply.finish])
        elif calls:
            await self.journal.record_step([message], reply.usage)
        elif not text.strip():
            await self._ask_again(_EMPTY, reply)
        else:
            verdict = await self._judge(text)
            if verdict.output is None and self._is_written_call(text):
                await self._ask_again(_WRITTEN_CALL, reply)
            else:
                await self.journal.record_step([message], reply.usage, answer=verdict)

    async def _judge(self, text: str) -> Verdict:
        return await asyncio.to_thread(judge, text, self.output_schema) if self.output_schema else Verdict()

    def _is_written_call(self, text: str) -> bool:
        return is_written_call(text, [schema["function"]["name"] for schema in self.toolbox.schemas])

    async def _ask_again(self, unusable: _Unusable, reply: Reply) -> None:
        """The reply is not kept, since a model imitates its own earlier ones."""
        latest = self.journal.messages[1 - _TRIES :]
        if [message in _NUDGES for message in latest] == [True] * (_TRIES - 1):
            await self.journal.record_step([], reply.usage, ending=unusable.ending)
        else:
            await self.journal.record_step([{"role": "user", "content": unusable.nudge}], reply.usage)

    async def _run_next(self, calls: list[Call]) -> None:
        call, effect = calls[0], self.toolbox.effect(calls[0])
        if self.journal.call_was_begun:
            await self.journal.record_result(call, _UNKNOWN_OUTCOME, ran=False)
        elif self.approver and (decision := await self.approver.decide(call)):
            await self._follow(call, decision)
        elif effect is Effect.READ:
            await self._run_together([call, *takewhile(self._is_free_read, calls[1:_PARALLEL_READS])])
        else:
            if effect is Effect.ONCE:
                await self.journal.begin_call()
            await self._record_result(call, await self.toolbox.run(call))

    def _is_free_read(self, call: Call) -> bool:
        return self.toolbox.effect(call) is Effect.READ and not (self.approver and self.approver.watches(call))

    async def _follow(self, call: Call, decision: Cleared | ToolResult) -> None:
        if isinstance(decision, Cleared):
            if decision.at_most_once:
                await self.journal.begin_call()
            decision = await self.toolbox.run(call, decision.context)
        await self._record_result(call, decision)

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
