"""One link to the fleet that a server shares among all its callers. Nothing of a caller is kept between calls."""

import asyncio
import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from squad.catalog.project import project_folders
from squad.client.async_client import AsyncSquad, AsyncSubagent
from squad.core import limits
from squad.core.errors import NotFoundError, SquadError
from squad.core.reports import Budget, Record, Report
from squad.events import Event
from squad.sessions.plan import existing_directory
from squad.sessions.roots import Roots
from squad.sessions.undo import Undoer
from squad.store.event_log import latest_events
from squad.store.fleet import Backlog
from squad.store.mailboxes import StoredSteer, inbox_mailbox
from squad.store.transcripts import TranscriptPage

# A caller that is told of an outage can try again, and a browser has few connections to keep waiting.
_PATIENCE_SECONDS = 2
_PROBE_SECONDS = 3
_STEERS_AT_ONCE = 100


class Queue(Record):
    name: str
    workers: int
    unsettled: int
    """Sessions that are queued, running or waiting."""
    depth: int
    """Those that wait for a worker."""
    age_seconds: float
    """How long the first of them has waited."""


class SharedClient:
    """Without `roots`, callers are kept to the project that the client's directory is in."""

    def __init__(self, squad: AsyncSquad, roots: Sequence[str]) -> None:
        self._squad = copy.copy(squad)
        self.roots = tuple(Path(os.path.realpath(root)) for root in roots) or _project_of(squad.cwd)
        confined = Roots(self.roots)
        cwd = squad.cwd if confined.holds(squad.cwd) or not self.roots else existing_directory(self.roots[0])
        self._producer = self._squad._producer = squad._producer.confined(confined, cwd, _PATIENCE_SECONDS)

    def passive(self) -> Self:
        """One whose waiting and watching leave everything as it is."""
        other = copy.copy(self)
        other._producer = copy.copy(self._producer)
        other._producer.is_passive = True
        return other

    def squad(
        self,
        conversation: str | None = None,
        *,
        model: str | None = None,
        project_files: bool = True,
        retention: float | None = None,
        budget: Budget | None = None,
    ) -> AsyncSquad:
        """A client on the shared connections, in a new conversation unless one is named. Never close it."""
        squad = copy.copy(self._squad)
        squad._producer = self._producer.joining(conversation, model, project_files, retention, budget)
        return squad

    def subagent(self, id: str) -> AsyncSubagent:
        """Its first use shows whether the session exists."""
        return AsyncSubagent(self.squad()._producer, id)

    async def wait(self, id: str, seconds: float) -> Report:
        """The report once the session has settled, or else as it is after so long."""
        with suppress(TimeoutError):
            return await (self.subagent(id).wait(seconds) if seconds else self.subagent(id).get())
        return await self.subagent(id).get()

    async def problem(self) -> str | None:
        """Why Redis cannot be used, if so. It answers promptly, whatever the trouble is."""
        try:
            async with asyncio.timeout(_PROBE_SECONDS):
                store = await self._producer.store()
                await store.conversations.exists(self._producer.terms.id)
                return await store.connection.obstacle()
        except SquadError as error:
            return str(error)
        except TimeoutError:
            return f"Redis has not answered in {_PROBE_SECONDS} s. `squad doctor` checks it."

    async def queues(self) -> list[Queue]:
        state = await (await self._producer.store()).fleet.state()
        return [
            Queue(
                name=name,
                workers=sum(name in worker.queues for worker in state.workers),
                unsettled=state.unsettled.get(name, 0),
                **state.queued.get(name, Backlog())._asdict(),
            )
            for name in state.queues
        ]

    async def activity(self, sessions: Sequence[str]) -> dict[str, Event]:
        return await latest_events((await self._producer.store()).connection, sessions)

    async def transcript(self, session: str, offset: int, limit: int) -> TranscriptPage:
        return await (await self._producer.store()).transcripts.page(session, offset, limit)

    async def attachment(self, session: str, digest: str) -> bytes:
        store = await self._producer.store()
        conversation = await store.sessions.conversation(session)
        await store.transcripts.page(session, 0, 1)  # If it is archived, its files come back with it.
        if await store.workspaces.missing_layers(conversation, [digest]):
            raise NotFoundError(f"Session {session} has no such file. Its transcript gives each file's digest.")
        return await store.conversations.blob(conversation, digest)

    async def diff(self, session: str) -> tuple[str, list[str]]:
        """With the warnings that a program of its own would find in its log."""
        doubts: list[str] = []
        patch = await Undoer(await self._producer.store(), session, self._producer.origin.roots, doubts.extend).diff()
        return patch, doubts

    async def steers(self, conversation: str, seconds: float) -> tuple[list[StoredSteer], int]:
        """Its oldest unacknowledged steers, once there are any or none is to come; and how many more there will be."""
        mailbox = self.squad(conversation)._producer.terms.mailbox
        mailboxes = (await self._producer.store_to_wait_on()).mailboxes
        with suppress(TimeoutError):
            await mailboxes.receive(mailbox, 1, seconds)
        return await mailboxes.peek(mailbox, _STEERS_AT_ONCE)

    async def take_steer(self, inbox: str, seconds: float, loan_seconds: float) -> StoredSteer | None:
        """The inbox's next steer, which nobody else gets for `loan_seconds`."""
        limits.check_name("inbox", inbox)
        mailboxes = (await self._producer.store_to_wait_on()).mailboxes
        with suppress(TimeoutError):
            return (await mailboxes.take(inbox_mailbox(inbox), seconds, follow=True, loan_seconds=loan_seconds))[0]
        await mailboxes.peek(inbox_mailbox(inbox), 0)  # A wait rides out an outage, which is not an empty inbox.
        return None

    async def acknowledge(self, steer: str) -> None:
        await (await self._producer.store()).mailboxes.acknowledge([steer])


def _project_of(directory: Path) -> tuple[Path, ...]:
    """A service is often started in / or in its user's home, and neither is a project."""
    top = project_folders(directory)[0]
    return () if Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(top) else (top,)
