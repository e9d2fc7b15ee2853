"""Sessions as a tree, built from events or from reports. It prints nothing."""

from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime

from squad import events
from squad.cli import phrases
from squad.core.reports import SETTLED, Report, Status, Usage

_MOST_TELLING_FIRST: tuple[Status, ...] = ("running", "failed", "waiting", "queued", "cancelled", "completed")


@dataclass
class Agent:
    id: str
    label: str
    parent: str | None
    since: datetime
    """When it got its status."""
    status: Status = "queued"
    usage: Usage = field(default_factory=Usage)
    started_at: datetime | None = None
    error: str | None = None
    open_calls: deque[str] = field(default_factory=deque)
    ask: str | None = None
    """The id of the ask that it waits on."""
    total_usage: Usage = field(default_factory=Usage)
    """With its descendants'."""

    @property
    def settled(self) -> bool:
        return self.status in SETTLED

    def seconds(self, now: datetime) -> float:
        """Of its latest turn."""
        return ((self.since if self.settled else now) - self.started_at).total_seconds() if self.started_at else 0

    def apply(self, event: events.Event) -> None:
        match event:
            case events.StatusChanged():
                if self.settled:
                    self.started_at = None
                if event.status in ("running", "waiting"):  # A session of attempts only ever waits.
                    self.started_at = self.started_at or event.at
                self.status, self.error, self.since = event.status, event.error, event.at
            case events.ModelReplied():
                self.usage += event.usage
            case events.ToolCalled():
                self.open_calls.append(phrases.describe(event))
            case events.ToolReturned() if self.open_calls:
                self.open_calls.popleft()
            case events.Asked():
                self.ask = event.ask_id
            case events.Answered():
                self.ask = None


class Tree:
    def __init__(self) -> None:
        self.agents: dict[str, Agent] = {}
        self._labels: Counter[str] = Counter()

    @classmethod
    def of_reports(cls, reports: Iterable[Report]) -> "Tree":
        tree = cls()
        for report in reports:
            since = report.finished_at or report.started_at or report.created_at
            state = (report.status, report.usage, report.started_at, report.error)
            tree.agents[report.id] = Agent(report.id, report.label, report.parent, since, *state)
            tree.agents[report.id].total_usage = report.total_usage
        return tree

    def apply(self, event: events.Event) -> Agent:
        """Events must come in order, from the first. A label that is taken gets a number."""
        if isinstance(event, events.SessionCreated):
            self._labels[event.label] += 1
            label = event.label if self._labels[event.label] == 1 else f"{event.label} #{self._labels[event.label]}"
            self.agents[event.session_id] = Agent(event.session_id, label, event.parent, event.at)
        agent = self.agents[event.session_id]
        agent.apply(event)
        if isinstance(event, events.ModelReplied):
            for id in self._line_of(agent.id):
                self.agents[id].total_usage += event.usage
        return agent

    @property
    def usage(self) -> Usage:
        return sum((agent.usage for agent in self.agents.values()), Usage())

    @property
    def asking(self) -> list[Agent]:
        return [agent for agent in self.agents.values() if agent.ask and not agent.settled]

    def path_to(self, agent: Agent) -> str:
        return " > ".join(reversed([self.agents[id].label for id in self._line_of(agent.id)]))

    def rows(self, limit: int | None = None) -> list[tuple[str, Agent]]:
        """Each agent below its parent, with the lines that join them. Past `limit`, the least telling are left out."""
        shown = self.agents if limit is None else self._most_telling(limit)
        children: dict[str | None, list[Agent]] = {}
        for agent in self.agents.values():
            if agent.id in shown:
                children.setdefault(agent.parent if agent.parent in shown else None, []).append(agent)

        def below(parent: str, indent: str) -> Iterator[tuple[str, Agent]]:
            for child in children.get(parent, ()):
                is_last = child is children[parent][-1]
                yield indent + ("└ " if is_last else "├ "), child
                yield from below(child.id, indent + ("  " if is_last else "│ "))

        return [row for root in children.get(None, ()) for row in (("", root), *below(root.id, ""))]

    def _most_telling(self, limit: int) -> Collection[str]:
        shown: set[str] = set()
        newest_first = reversed(self.agents.values())
        for agent in sorted(newest_first, key=lambda agent: (not agent.ask, _MOST_TELLING_FIRST.index(agent.status))):
            if len(wider := shown | set(self._line_of(agent.id))) <= limit:
                shown = wider
        return shown

    def _line_of(self, id: str | None) -> Iterator[str]:
        while id is not None and id in self.agents:
            yield id
            id = self.agents[id].parent
