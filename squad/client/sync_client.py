"""The synchronous client. It is safe to share between threads, and to use after a fork."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any, Generic, Self, Unpack

from squad.catalog import Preset, Skill
from squad.client import portal
from squad.client.answers import answerable_in
from squad.client.async_client import AsyncSquad, AsyncSteer, AsyncSubagent
from squad.client.batch import DEFAULT_CONCURRENCY, Batch, Item
from squad.client.batch_reports import Reports
from squad.client.diagnostics import Diagnostics
from squad.client.outside_tools import AsyncTools
from squad.client.producer import Producer
from squad.core import limits
from squad.core.asks import Ask, answerable
from squad.core.options import StartOptions
from squad.core.queries import Grouping, SessionFilters, SessionPage, Spending
from squad.core.reports import Budget, Output, Report
from squad.events import Event
from squad.store.fleet import WorkerInfo


@dataclass(frozen=True)
class Steer(Generic[Output]):
    """How a top-level session's turn ended. It is kept, and delivered again, until it is acknowledged."""

    id: str
    session_id: str
    text: str
    report: Report[Output]
    _steer: AsyncSteer = field(repr=False, compare=False)

    def ack(self) -> None:
        portal.run(self._steer.ack())


class Subagent(Generic[Output]):
    """A handle to a session. It holds no state, so any number of them, in any process, may name the same one."""

    def __init__(self, squad: "Squad", subagent: AsyncSubagent[Output]) -> None:
        self._squad = squad  # Keeps the connections open.
        self._subagent = subagent
        self.id = subagent.id

    def __repr__(self) -> str:
        return f"Subagent({self.id!r})"

    def get(self) -> Report[Output]:
        report = portal.run(self._subagent.get())
        answerable(report.asks, self._squad)
        return report

    def wait(self, timeout: float | None = None) -> Report[Output]:
        """Return when the session has settled, however it did. A `TimeoutError` leaves it running."""
        return portal.run(self._subagent.wait(timeout))

    def message(
        self,
        text: str,
        *,
        notify_parent: bool | None = None,
        key: str | None = None,
        files: Sequence[str | os.PathLike[str]] = (),
    ) -> None:
        """Deliver `text` at the next step, or begin a new turn with it. `notify_parent` defaults to `start`'s."""
        portal.run(self._subagent.message(text, notify_parent=notify_parent, key=key, files=files))

    def fork(
        self,
        text: str | None = None,
        *,
        step: int | None = None,
        output: type[Any] | None = None,
        key: str | None = None,
        **options: Unpack[StartOptions],
    ) -> "Subagent[Any]":
        """Begin a new session with this one's transcript as it was after `step` steps, and then `text`.

        An option that is not given stays as it is here. Only an isolated session's fork has the files of that time.
        """
        forking = self._subagent.fork(text, step=step, output=output, key=key, **options)
        return Subagent(self._squad, portal.run(forking))

    def cancel(self) -> None:
        """Stop the session and its descendants. `wait` returns once their processes are gone."""
        portal.run(self._subagent.cancel())

    def events(
        self, *, after: str | None = None, descendants: bool = False, follow: bool = True, text: bool = False
    ) -> Iterator[Event]:
        """Past events after the one with the id `after`; then, if `follow`, live ones until the session settles.

        With `text`, they include the replies' text as it is generated.
        """
        yield from portal.iterate(self._subagent.events(after=after, descendants=descendants, follow=follow, text=text))

    def apply(
        self, *, branch: str | None = None, message: str | None = None, cwd: str | os.PathLike[str] | None = None
    ) -> list[str]:
        """Merge an isolated session's new changes into the repository around `cwd`, or commit them to `branch`.

        `message` is that commit's message.
        `cwd` defaults to the one given to the `start` that returned this handle, or else to the client's.
        Returns the paths that changed. A `ConflictError` names the files, and changes nothing.
        """
        return portal.run(self._subagent.apply(branch=branch, message=message, cwd=cwd))

    def diff(self) -> str:
        """The patch of what the session and its descendants changed, and that was not undone.

        It needs a git repository, and leaves out ignored files. Doubts about who changed a file are logged as warnings.
        """
        return portal.run(self._subagent.diff())

    def changed_files(self) -> list[str]:
        """The files that `diff` shows changed in your own directory. There are none if it is isolated or untracked."""
        return portal.run(self._subagent.changed_files())

    def undo(self, *, force: bool = False, cwd: str | os.PathLike[str] | None = None) -> list[str]:
        """Take the changes of `diff` back out of your files, keeping later edits. Returns the paths that changed.

        A `ConflictError` changes nothing. Without `force`, changes that somebody else may have made also raise one.
        `cwd` is where an isolated session's changes were applied, as for `apply`.
        """
        return portal.run(self._subagent.undo(force=force, cwd=cwd))

    def transcript(self) -> list[dict[str, Any]]:
        """Every message so far, in OpenAI's format, without the system prompt."""
        return portal.run(self._subagent.transcript())


class Tools:
    """squad's tools for your own agent."""

    def __init__(self, squad: "Squad", tools: AsyncTools) -> None:
        self._squad = squad  # Keeps the connections open.
        self._tools = tools

    @property
    def schemas(self) -> list[dict[str, Any]]:
        """In OpenAI's function format."""
        return self._tools.schemas

    @property
    def anthropic_schemas(self) -> list[dict[str, Any]]:
        """In the format of Anthropic's Messages API."""
        return self._tools.anthropic_schemas

    def call(self, name: str, arguments: str | Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Run a call, given as a mapping or as JSON. A bad one returns `{"error": ...}`, for the model to act on."""
        return portal.run(self._tools.call(name, arguments))


class Squad:
    """A client in one conversation: a new one, unless `conversation` names it. Closing never waits or cancels."""

    def __init__(
        self,
        redis_url: str | None = None,
        *,
        cwd: str | os.PathLike[str] | None = None,
        conversation: str | None = None,
        model: str | None = None,
        project_files: bool = True,
        retention: float | None = None,
        budget: Budget | None = None,
    ) -> None:
        self._squad = AsyncSquad(
            redis_url,
            cwd=cwd,
            conversation=conversation,
            model=model,
            project_files=project_files,
            retention=retention,
            budget=budget,
        )
        weakref.finalize(self, _close_abandoned, self._squad._producer).atexit = False

    @property
    def conversation(self) -> str:
        return self._squad.conversation

    @property
    def cwd(self) -> Path:
        """Where agents work, unless a session names another directory."""
        return self._squad.cwd

    @property
    def is_local(self) -> bool:
        """Whether squad runs a Redis and a worker of its own on this machine, rather than using a fleet."""
        return self._squad.is_local

    def join(self, conversation: str) -> "Squad":
        """A new client in that conversation, with this one's fleet, directory and model. Close it separately."""
        limits.check_name("conversation", conversation)
        return Squad(conversation=conversation, **self._squad._producer.setup)

    def start(
        self, task: str, *, output: type[Output] | None = None, key: str | None = None, **options: Unpack[StartOptions]
    ) -> Subagent[Output]:
        """Queue a subagent and return at once. With a `key`, repeating the call returns the first subagent."""
        return Subagent(self, portal.run(self._squad.start(task, output=output, key=key, **options)))

    def map(
        self,
        tasks: Iterable[Item],
        *,
        output: type[Output] | None = None,
        key: str | None = None,
        concurrency: int = DEFAULT_CONCURRENCY,
        retry_model: str | None = None,
        **options: Unpack[StartOptions],
    ) -> Reports[Output]:
        """Run a subagent for each task, `concurrency` at a time, and yield the reports as they settle.

        Run again with the same `key`, it runs only what has not completed. `budget` caps the whole batch.
        An item that fails, or failed in an earlier run, starts afresh on `retry_model`.
        """
        # Holding `self` keeps the connections open.
        return Reports(lambda: Batch(self._squad._producer, key, concurrency, output, options, retry_model), tasks)

    def subagent(self, id: str, *, output: type[Output] | None = None) -> Subagent[Output]:
        """A handle to a session of any conversation."""
        return Subagent(self, portal.run(self._squad.subagent(id, output=output)))

    def subagents(self, *, patches: bool = True) -> list[Report]:
        """This conversation's sessions, descendants included, oldest first. It is quicker without `patches`."""
        return answerable_in(portal.run(self._squad.subagents(patches=patches)), self)

    def recent(self, limit: int = 20, *, patches: bool = False) -> list[Report]:
        """The latest sessions of all conversations, newest first. Their patches are left out unless asked for."""
        return answerable_in(portal.run(self._squad.recent(limit, patches=patches)), self)

    def sessions(
        self, *, limit: int = 20, cursor: str | None = None, patches: bool = False, **filters: Unpack[SessionFilters]
    ) -> SessionPage:
        """A page of the sessions, of any conversation, that pass every filter. The newest come first.

        For the next page, pass its `next_cursor` as `cursor`. Patches are left out unless asked for.
        """
        page = portal.run(self._squad.sessions(limit=limit, cursor=cursor, patches=patches, **filters))
        answerable_in(page.reports, self)
        return page

    def usage(self, by: Grouping = "day", *, since: date | None = None, until: date | None = None) -> list[Spending]:
        """What the model calls of all conversations used, by day, model or preset. Deleted sessions still count.

        Days are in UTC. `since` is the first that counts, and `until` the first that does not.
        """
        return portal.run(self._squad.usage(by, since=since, until=until))

    def conversation_of(self, id: str) -> str:
        """The conversation that a session is in. A conversation's own id is returned as it is."""
        return portal.run(self._squad.conversation_of(id))

    def cancel(self, session: str | None = None) -> list[Report]:
        """Stop all that is unsettled in this conversation, or else in the tree of `session`.

        Returns the reports of what it cancelled, once they have settled or after 10 s.
        """
        return portal.run(self._squad.cancel(session))

    def asks(self, *, everywhere: bool = False) -> list[Ask]:
        """The open approvals and questions of this conversation, or of all, beginning with the next to expire."""
        return answerable(portal.run(self._squad.asks(everywhere=everywhere)), self)

    def approve(self, id: str, *, always: bool = False) -> None:
        """Let an ask's call run, once. `always` also covers the same request for the rest of its tree."""
        portal.run(self._squad.approve(id, always=always))

    def deny(self, id: str, reason: str = "") -> None:
        """Refuse an ask's call, or decline its question. The model reads the reason."""
        portal.run(self._squad.deny(id, reason))

    def answer(self, id: str, text: str) -> None:
        """Answer a question. As with `approve` and `deny`, a second answer is a `ConflictError`."""
        portal.run(self._squad.answer(id, text))

    def steers(
        self,
        timeout: float | None = None,
        *,
        inbox: str | None = None,
        follow: bool = False,
        output: type[Output] | None = None,
    ) -> Iterator[Steer[Output]]:
        """Unacknowledged steers in order, until none is left or to come. Moving past one acknowledges it.

        Those of a named `inbox` go to one reader each. With `follow`, it waits for more for ever.
        """
        for steer in portal.iterate(self._squad.steers(timeout, inbox=inbox, follow=follow, output=output)):
            yield Steer(steer.id, steer.session_id, steer.text, steer.report, steer)

    def save_handoff(self, path: str, content: str) -> None:
        portal.run(self._squad.save_handoff(path, content))

    def read_handoff(self, path: str) -> str:
        return portal.run(self._squad.read_handoff(path))

    def handoffs(self) -> list[str]:
        return portal.run(self._squad.handoffs())

    def presets(self) -> list[Preset]:
        return portal.run(self._squad.presets())

    def preset(self, name: str) -> Preset:
        return portal.run(self._squad.preset(name))

    def skills(self) -> list[Skill]:
        return portal.run(self._squad.skills())

    def skill(self, name: str) -> Skill:
        return portal.run(self._squad.skill(name))

    def tools(self) -> Tools:
        return Tools(self, self._squad.tools())

    def workers(self) -> list[WorkerInfo]:
        """The workers that are alive now."""
        return portal.run(self._squad.workers())

    def diagnostics(self) -> Diagnostics:
        """The facts behind `squad doctor`. It may start the local Redis, but never a worker."""
        return portal.run(self._squad.diagnostics())

    def delete(self) -> None:
        """Remove this conversation and all that it stored. A `ConflictError` if any session is unsettled."""
        portal.run(self._squad.delete())

    def close(self) -> None:
        portal.run(self._squad.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close_abandoned(producer: Producer) -> None:
    if producer.is_connected:
        portal.run_later(producer.close())
