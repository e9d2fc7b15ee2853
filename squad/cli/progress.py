"""Ways to show a tree's progress on stderr."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from squad import events
from squad.cli import phrases
from squad.cli.output import can_redraw, say
from squad.cli.tree import Agent, Tree


def event_line(agent: Agent, event: events.Event) -> str:
    return f"{event.at.astimezone():%H:%M:%S} [{agent.label}] {phrases.describe(event)}"


class Progress:
    """Shows only what nobody should miss."""

    def __init__(self) -> None:
        self.tree = Tree()

    def add(self, event: events.Event) -> None:
        agent = self.tree.apply(event)
        if self._is_worth_a_line(event):
            say(event_line(agent, event))

    def refresh(self) -> None:
        pass

    @contextmanager
    def shown(self) -> Iterator[None]:
        yield

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """Leaves the terminal to a prompt."""
        yield

    def _is_worth_a_line(self, event: events.Event) -> bool:
        return isinstance(event, events.Notice | events.Checked)


class PlainProgress(Progress):
    @contextmanager
    def shown(self) -> Iterator[None]:
        yield
        say(f"{phrases.count(len(self.tree.agents), 'agent')}, {phrases.spending(self.tree.usage)}")

    def _is_worth_a_line(self, event: events.Event) -> bool:
        match event:
            case events.ModelReplied():
                return False
            case events.ToolReturned():
                return not event.ok
            case events.StatusChanged():
                return event.status != "queued"
        return True


class LiveProgress(Progress):
    """While it is shown, rich puts whatever is written to stderr above the tree."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.live import Live

        from squad.cli.tree_view import TreeView

        super().__init__()
        self._view = TreeView(self.tree)
        console = Console(stderr=True, markup=False, emoji=False, highlight=False, force_terminal=True)
        self._new_live = partial(Live, self._view, console=console, auto_refresh=False, redirect_stdout=False)
        self._live = self._new_live()

    def refresh(self) -> None:
        self._live.refresh()

    @contextmanager
    def shown(self) -> Iterator[None]:
        self._live.start()
        try:
            yield
            self._view.is_live = False
        finally:
            self._live.stop()
        say("")

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        self._live.transient = True
        self._live.stop()
        try:
            yield
        finally:
            # The old one remembers its height, and would erase that many lines of the request.
            self._live = self._new_live()
            self._live.start()


def progress_for_stderr(otherwise: type[Progress]) -> Progress:
    return LiveProgress() if can_redraw(sys.stderr) else otherwise()
