"""What the model is shown of a transcript that may not fit its window. The stored transcript is never changed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from squad.core.messages import Message, succeeded
from squad_workers.agent.attachments import fitted
from squad_workers.agent.model import Request
from squad_workers.agent.sizes import BYTES_PER_TOKEN, Measure, size_of
from squad_workers.agent.transcript import calls_of, text_of

# Parts of the window. What a request leaves over is for the reply, and for errors in the estimate.
_REQUEST, _RESULTS_OF_A_STEP, _SKILLS, _FOLLOW_UPS = 0.8, 0.2, 0.25, 0.08
_FILES_OF_THE_TASK, _FILES_OF_A_STEP = 0.6, 0.4
_TOO_LARGE = "do not fit your context. Ask for a smaller part to see them."


class Compaction(NamedTuple):
    cut: int = 1
    """The summary stands for the messages before this position, except the task."""
    summary: str = ""
    window: int | None = None
    """What an overflow has shown the window to be at most."""


@dataclass
class History:
    system_prompt: str
    tools: Sequence[dict[str, Any]]
    messages: Sequence[Message]
    compaction: Compaction
    known_window: int | None
    _shown: list[Message] = field(default_factory=list, init=False, repr=False)
    """The last request's messages. The next only adds to them, so a step's work does not grow with the transcript."""
    _shown_until: int = field(default=0, init=False)

    @property
    def window(self) -> int | None:
        return self.compaction.window or self.known_window

    def request(self, measure: Measure | None = None) -> Request:
        """`messages` may have grown since the last one."""
        if not self._shown:
            self._shown, self._shown_until = self.opening(), self.compaction.cut
        shown = self._shown = [*self._shown, *self.shown_from(self._shown_until)]
        self._shown_until = len(self.messages)
        size = size_of(self.shown_from(measure.position), measure.tokens) if measure else size_of([*shown, *self.tools])
        return Request(shown, self.tools, size=size, window=self.window)

    def fits(self, request: Request) -> bool:
        return self.window is None or request.size.estimate <= self.window * _REQUEST

    def room(self) -> int:
        """Tokens for a summary and the latest steps, if everything so far were compacted."""
        bare = History(self.system_prompt, self.tools, self.messages, Compaction(len(self.messages)), self.window)
        return round((self.window or 0) * _REQUEST) - bare.request().size.estimate

    def opening(self) -> list[Message]:
        """It changes only with a compaction, so providers can cache it in between."""
        task = fitted([self.messages[0]], self.window * _FILES_OF_THE_TASK) if self.window else [self.messages[0]]
        opening = [{"role": "system", "content": self.system_prompt}, *task]
        if self.compaction.cut == 1:
            return opening
        earlier = self.messages[1 : self.compaction.cut]
        follow_ups = [text_of(message) for message in earlier if message["role"] == "user"]
        sections = {
            "Skills that you loaded": self._latest(list(dict.fromkeys(_loaded_skills(earlier))), _SKILLS),
            "The latest messages that you were sent": self._latest(follow_ups, _FOLLOW_UPS),
            "Your work so far": self.compaction.summary,
        }
        notes = [f"# {title}\n\n{text}" for title, text in sections.items() if text]
        lead = "Earlier steps were removed to fit your context. Go on from these notes."
        return [*opening, {"role": "user", "content": "\n\n".join([lead, *notes])}]

    def shown_from(self, position: int) -> list[Message]:
        """`position` is never a tool result's. A step's results share a part of the window."""
        if self.window is None:
            return list(self.messages[position:])
        shown: list[Message] = []
        for are_results, run in groupby(self.messages[position:], lambda message: message["role"] == "tool"):
            messages = fitted(list(run), self.window * _FILES_OF_A_STEP, together=are_results)
            shown += _sharing(messages, self._characters(_RESULTS_OF_A_STEP)) if are_results else messages
        return shown

    def _latest(self, texts: list[str], part: float) -> str:
        kept: list[str] = []
        left = self._characters(part)
        for text in reversed(texts):
            if kept and len(text) > left:
                break
            kept.insert(0, clip(text, left))
            left -= len(text)
        return "\n\n".join(kept)

    def _characters(self, part: float) -> int:
        return round((self.window or 0) * part * BYTES_PER_TOKEN)


def clip(text: str, most: int, why: str = _TOO_LARGE) -> str:
    if len(text) <= most:
        return text
    head, tail = most * 2 // 3, most // 3
    return f"{text[:head]}\n[{len(text) - head - tail} characters {why}]\n{text[len(text) - tail :]}"


def _sharing(results: list[Message], room: int) -> list[Message]:
    """The small results stay whole, and the large ones share what those leave."""
    lengths = sorted(len(result["content"]) for result in results)
    if sum(lengths) <= room:
        return results
    left, count = room, len(lengths)
    for length in lengths:
        if length * count > left:
            break
        left, count = left - length, count - 1
    together = (
        f"are cut, because this step's {len(results)} results are too large together. This one would fit alone: "
        "ask for the missing part in a step with fewer calls."
    )
    return [
        each
        | {"content": clip(each["content"], left // count, _TOO_LARGE if len(each["content"]) > room else together)}
        for each in results
    ]


def _loaded_skills(messages: Sequence[Message]) -> Iterator[str]:
    asked: set[str] = set()
    for message in messages:
        if message["role"] != "tool":
            asked = {call.id for call in calls_of(message) if call.name == "get_skill"}
        elif message["tool_call_id"] in asked and succeeded(message):
            yield text_of(message)
