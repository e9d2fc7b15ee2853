"""The commands that one stretch of a turn has left running."""

import asyncio
import re
import time
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

from squad.core.messages import Message
from squad_workers.processes.output import Output
from squad_workers.processes.runner import POLL_SECONDS, CommandResult, CommandStartError
from squad_workers.processes.shield import see_through

MOST_RUNNING = 8
# The transcript is the only record of them, so what the model is told is also what the next stretch reads.
_STATUS = re.compile(r"^(?:Error: |\[)?Background command (\d{1,9}) (is running|has ended|was stopped|is gone)", re.M)
_AFTER_ANSWER = "it was stopped when you gave your answer"
_AFTER_CRASH = "the worker that ran it crashed or stalled, or your turn was interrupted"


class Job:
    def __init__(self, number: int, run: Callable[[Output], Coroutine[Any, Any, CommandResult]]) -> None:
        self.number, self.output = number, Output()
        self.task = asyncio.create_task(run(self.output))
        self.is_end_told = False
        self._began = time.monotonic()

    async def wait(self, seconds: float, text: str | None) -> None:
        """Until it ends, or its unread output holds the text."""
        deadline = time.monotonic() + seconds
        while not self.task.done() and (left := deadline - time.monotonic()) > 0:
            if text and self.output.holds(text):
                return
            await asyncio.wait([self.task], timeout=min(left, POLL_SECONDS))

    async def stop(self) -> None:
        self.task.cancel()
        await see_through(asyncio.gather(self.task, return_exceptions=True))

    def tell(self) -> str:
        """Its state, for the model."""
        self.is_end_told = self.task.done()
        return f"Background command {self.number} {self._state()}."

    def _state(self) -> str:
        if not self.task.done():
            return f"is running, since {time.monotonic() - self._began:.0f} s ago"
        if self.task.cancelled():
            return "was stopped"
        if error := self.task.exception():
            return f"is gone: {str(error).rstrip('.')}"
        if limit := self.task.result().limit:
            return f"is gone: it met {limit.rstrip('.')}"
        if (code := self.task.result().exit_code) is None:
            return f"is gone: {_AFTER_CRASH}"
        return f"has ended with {f'signal {-code}' if code < 0 else f'exit status {code}'}"


class Background:
    def __init__(self) -> None:
        self.jobs: dict[int, Job] = {}
        self._lost: dict[int, str] = {}
        self._latest = 0

    def recall(self, messages: Sequence[Message]) -> None:
        """Find those that the model believes to be running, which ended with an earlier stretch."""
        for message in messages:
            if message["role"] == "tool" and "Background command" in message["content"]:
                for number, state in _STATUS.findall(message["content"]):
                    self._latest = max(self._latest, int(number))
                    self._lost.pop(int(number), None)
                    if state == "is running":
                        self._lost[int(number)] = _AFTER_CRASH
            elif message["role"] == "assistant" and not message.get("tool_calls"):
                self._lost = dict.fromkeys(self._lost, _AFTER_ANSWER)

    def start(self, run: Callable[[Output], Coroutine[Any, Any, CommandResult]]) -> Job:
        if sum(not job.task.done() for job in self.jobs.values()) >= MOST_RUNNING:
            raise CommandStartError(f"{MOST_RUNNING} background commands are running, which is the limit. Stop one.")
        self._latest += 1
        job = self.jobs[self._latest] = Job(self._latest, run)
        return job

    def news(self) -> str:
        """Lines to add to a tool's result, about each ending that the model has not heard of."""
        lost, self._lost = self._lost, {}
        lines = [f"Background command {n} is gone: {why}. Start it again if you need it." for n, why in lost.items()]
        lines += [job.tell() for job in self.jobs.values() if job.task.done() and not job.is_end_told]
        return "".join(f"\n[{line}]" for line in lines)

    async def stop_all(self) -> None:
        if running := [job for job in self.jobs.values() if not job.task.done()]:
            await see_through(asyncio.gather(*(job.stop() for job in running)))
