"""A session as it was after one of its steps."""

import json
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from squad.core import tool_names
from squad.core.errors import InvalidInputError
from squad.core.messages import Message
from squad.snapshots.files import layer_ends
from squad.store.forks import Original, Stretch

_CHANGE_NO_FILES = {*tool_names.READ, *tool_names.WEB, *tool_names.ALWAYS, *tool_names.DELEGATE} - {"apply_changes"}


@dataclass(frozen=True)
class Past:
    original: Original
    step: int
    messages: list[Message]

    @classmethod
    def after(cls, original: Original, step: int | None) -> "Past":
        """A step is one of the model's replies and its calls' results. Without one, later messages count too."""
        messages = original.messages
        replies = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
        if step is None:
            return cls(original, len(replies), messages)
        if type(step) is not int or not 0 <= step <= len(replies):
            raise InvalidInputError(
                f"Session {original.session.id} has no such step. Give a whole number from 0, for its task alone, "
                f"to {len(replies)}; `squad logs` shows them."
            )
        end = replies[step - 1] + 1 if step else 1
        while end < len(messages) and messages[end]["role"] == "tool":
            end += 1
        return cls(original, step, messages[:end])

    @cached_property
    def stretches(self) -> list[Stretch]:
        """Cut off where it ends."""
        length = len(self.messages)
        begun = (each for each in self.original.stretches if each.start < length)
        return [each._replace(end=min(each.end, length), layers=self._layers_of(each)) for each in begun]

    @property
    def open_calls(self) -> list[str]:
        """Their ids. Results come in the order of their calls."""
        last = max(place for place, message in enumerate(self.messages) if message["role"] != "tool")
        calls = self.messages[last].get("tool_calls") or []
        return [call["id"] for call in calls[len(self.messages) - last - 1 :]]

    @property
    def ends_with_an_answer(self) -> bool:
        return self.messages[-1]["role"] == "assistant" and not self.open_calls

    @property
    def was_cut_short(self) -> bool:
        """Whether the turn failed on the last message, so that it only looks like an answer."""
        return any(moment["at"] == len(self.messages) for moment in self._moments("cut_short"))

    @property
    def has_its_files(self) -> bool:
        """Whether it was isolated then."""
        return self.stretches[-1].is_isolated

    @property
    def warning(self) -> str | None:
        """For the person who forks it."""
        why = f"session {self.original.session.id} was not isolated then"
        return None if self.has_its_files else f"The fork's files are today's, not those of step {self.step}: {why}."

    @property
    def has_delegated(self) -> bool:
        calls = (call for message in self.messages for call in message.get("tool_calls") or ())
        return any(call.get("function", {}).get("name") == "start_subagent" for call in calls)

    @property
    def compaction(self) -> dict[str, Any]:
        """The one in force then. Format 1 kept only the latest, which will do if it tells of no later step."""
        if moments := self._moments("compaction"):
            earlier = [moment["compaction"] for moment in moments if moment["at"] <= len(self.messages)]
            return dict(json.loads(earlier[-1])) if earlier else {}
        latest = self.original.session.compaction
        return latest if latest.get("cut", 1) <= len(self.messages) else {}

    @property
    def tree(self) -> str | None:
        """None if it had changed no file yet."""
        layers = [layer for each in self.stretches for layer in each.layers]
        return layer_ends(layers[-1])[0] if layers else None

    def _layers_of(self, stretch: Stretch) -> list[str]:
        places = [moment["at"] for moment in stretch.moments if "layer" in moment]
        if unplaced := len(stretch.layers) - len(places):
            places = self._places_in_format_1(unplaced, places[0] - 1 if places else stretch.end) + places
        return stretch.layers[: bisect_right(places, len(self.messages))]

    def _places_in_format_1(self, layers: int, end: int) -> list[int]:
        """It did not record which call made which layer, but each came from a call that can change files."""
        messages, places, names = self.original.messages[:end], list[int](), dict[str, str]()
        for place, message in enumerate(messages, 1):
            names |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls") or ()}
            if message["role"] == "tool" and names.get(message["tool_call_id"]) not in _CHANGE_NO_FILES:
                places.append(place)
        if len(places) == layers:
            return places
        if places and places[0] <= len(self.messages) < places[-1]:
            last = sum(message["role"] == "assistant" for message in messages[: places[-1]])
            raise InvalidInputError(
                "An earlier release stored this session without noting which step changed which file. "
                f"Fork it at step 0, or at step {last} or later."
            )
        return [places[-1] if places else end] * layers

    def _moments(self, kind: str) -> list[dict[str, Any]]:
        moments = (moment for each in self.original.stretches for moment in each.moments)
        return [moment for moment in moments if kind in moment]
