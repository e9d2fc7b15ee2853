"""Numbers steps as `fork` does, from events alone, so that sessions of any release have their numbers."""

from collections import Counter

from squad import events


class Steps:
    """A reply with neither text nor a call is no step: it was a summary, or was dropped."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._silent: set[str] = set()

    def of(self, event: events.Event) -> int | None:
        """Events must come in order, from the first."""
        id = event.session_id
        match event:
            case events.SessionCreated():
                self._counts[id] = event.forked_at or 0
                return None
            case events.ModelReplied() if not event.text:
                self._silent.add(id)
                return None
            case events.ModelReplied() | events.ToolCalled():
                self._counts[id] += isinstance(event, events.ModelReplied) or id in self._silent
                self._silent.discard(id)
            case events.ToolReturned():
                pass
            case _:
                return None
        return self._counts[id]
