"""What producers, and agents through their tools, do with sessions."""

import json
import secrets
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypedDict

from squad.core.attachments import Attached
from squad.core.blobs import Blob
from squad.core.errors import ConflictError
from squad.core.json_bytes import encode
from squad.core.limits import shorten
from squad.core.messages import as_shown, with_attachments
from squad.core.queries import SessionPage, SessionQuery
from squad.core.reports import Budget, Report
from squad.core.scheduling import Priority
from squad.store.admission import stored_limits
from squad.store.codec import to_report
from squad.store.connection import Connection
from squad.store.conversations import Terms
from squad.store.forks import Fork
from squad.store.listing import find, indexed_metadata
from squad.store.mailboxes import inbox_mailbox
from squad.store.reports import load_report, load_reports
from squad.store.scripts import channel
from squad.store.transcripts import read_messages
from squad.store.turns import Actor
from squad.store.values import commit

PREVIEW_CHARACTERS = 200
_PAGE = 200


class Retry(TypedDict):
    """A producer's idempotency key, and a hash of the arguments that it was given with."""

    key: str
    fingerprint: str


@dataclass(frozen=True)
class NewSession:
    id: str
    task: str
    label: str
    preset: str
    model: str
    spec: str
    blobs: Sequence[Blob]
    notify: bool = True
    queue: str | None = None
    """None for the parent's."""
    priority: Priority = "normal"
    """An agent's subagent has that agent's, whatever this says."""
    timeout: float | None = None
    budgets: Mapping[str, Budget | None] = field(default_factory=dict)
    """By scope. Sessions that name the same scope share it, and descendants inherit it. None sets no limits."""
    metadata: str | None = None
    inbox: str | None = None
    stream: bool = False
    files: str | None = None
    attached: Sequence[Attached] = ()
    """The files that go to the model with the task."""
    stored_blobs: Sequence[str] = ()
    """Digests that it also needs, and that the conversation was seen to have."""
    resumed_max_iterations: int | None = None
    """The limit from now on, if the start is a repeat and finds its session."""
    attempts: Sequence[str] = ()
    """The model of each attempt, if it is a session of attempts."""
    at_once: int | None = None
    fork: Fork | None = None
    """If so, `task` is the message that follows the fork's own, and may be empty."""
    traceparent: str | None = None

    @property
    def models(self) -> list[str]:
        """All that need a route."""
        return list(dict.fromkeys([self.model, *self.attempts]))


def _user_message(text: str, files: Sequence[Attached]) -> bytes:
    return encode(with_attachments({"role": "user", "content": text}, [file.attachment for file in files]))


def _first_messages(new: NewSession) -> bytes:
    """One on each line."""
    forks = map(encode, new.fork.messages if new.fork else ())
    return b"\n".join([*forks, *([_user_message(new.task, new.attached)] if new.task else [])])


class Sessions:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._run = connection.run
        self._uploaded: dict[str, set[str]] = {}
        """The digests that were sent to the latest conversation."""

    async def start(
        self, new: NewSession, terms: Terms, *, retry: Retry | None = None, actor: Actor | None = None
    ) -> Report:
        fields = {
            "id": new.id,
            "label": new.label,
            "preset": new.preset,
            "model": new.model,
            "spec": new.spec,
            "files": new.files,
            "queue": new.queue,
            "priority": None if new.priority == "normal" else new.priority,
            "notifies": 1 if new.notify else None,
            "timeout": new.timeout and max(round(new.timeout * 1000), 1),
            "mailbox": None if actor else inbox_mailbox(new.inbox) if new.inbox else terms.mailbox,
            "metadata": new.metadata,
            "indexed": indexed_metadata(new.metadata),
            "streams": 1 if new.stream else None,
            "attempt_models": json.dumps(new.attempts) if new.attempts else None,
            "at_once": min(new.at_once or sys.maxsize, len(new.attempts)) or None,
            "traceparent": new.traceparent,
        }
        session = {name: value for name, value in fields.items() if value is not None}
        blobs = [*new.blobs, *(file.blob for file in new.attached)]
        # Send only the blobs that the conversation may lack; the script says so if that guess was wrong.
        uploaded = self._uploaded.get(terms.id, set())
        attached = [blob for blob in blobs if blob.name or not (actor or blob.digest in uploaded)]
        needed = {*new.stored_blobs, *(blob.digest for blob in blobs)}
        for _ in range(2):
            result, _raw = await commit(
                self._connection,
                "start",
                _first_messages(new),
                values=[blob.data for blob in attached],
                session=session,
                conversation=terms.stored(),
                attached=[blob.digest for blob in attached],
                assumed=list(needed.difference(blob.digest for blob in attached)),
                budgets={scope: budget and stored_limits(budget) for scope, budget in new.budgets.items()},
                retry=retry,
                fork=new.fork and new.fork.stored(),
                max_iterations=new.resumed_max_iterations,
                actor=actor,
            )
            if "report" in result:
                uploaded.update(blob.digest for blob in attached if not actor)
                self._uploaded = {terms.id: uploaded}
                return await load_report(self._connection, result["report"])
            attached = blobs
            if others := list(needed.difference(blob.digest for blob in blobs)):
                await self._connection.archive.put_back_blobs(terms.id, others)
        raise ConflictError("The conversation was deleted while the session was being started. Start it again.")

    async def message(
        self,
        session: str,
        text: str,
        *,
        attached: Sequence[Attached] = (),
        notify: bool | None = None,
        conversation: str | None = None,
        queue: str | None = None,
        terms: Terms | None = None,
        retry: Retry | None = None,
        actor: Actor | None = None,
        traceparent: str | None = None,
    ) -> Report:
        result, _ = await commit(
            self._connection,
            "message",
            _user_message(text, attached),
            values=[file.blob.data for file in attached],
            attached=[file.blob.digest for file in attached],
            session=session,
            preview=shorten(text, PREVIEW_CHARACTERS),
            call=secrets.token_hex(8),
            notify=notify,
            conversation=conversation,
            queue=queue,
            terms=terms and terms.stored(),
            retry=retry,
            actor=actor,
            traceparent=traceparent,
        )
        return to_report(result["report"])

    async def cancel(self, session: str, *, conversation: str | None = None, actor: Actor | None = None) -> Report:
        call = secrets.token_hex(8)
        result, _ = await self._run("cancel", session=session, conversation=conversation, actor=actor, call=call)
        if "more_to_stop" in result:
            return (await self.get(session)).model_copy(update={"patch": None})
        return to_report(result["report"])

    async def cancel_turn(self, session: str, turn: int | None) -> None:
        """Leaves a later turn alone. None stands for the present one."""
        await self._run("cancel", session=session, turn=turn, call=secrets.token_hex(8))

    async def ending(self, session: str) -> str | None:
        """The turn's finish reason, which is known even while it waits for its subagents to stop."""
        result, _ = await self._run("get", session=session)
        reason: str | None = result.get("stop") or result["report"].get("finish_reason")
        return reason

    async def get(self, session: str, *, conversation: str | None = None) -> Report:
        result, _ = await self._run("get", session=session, conversation=conversation)
        (report,) = await self._with_obstacle([await load_report(self._connection, result["report"])])
        return report

    async def root(self, session: str) -> str:
        result, _ = await self._run("get", session=session, brief=True)
        return str(result["report"]["root"])

    async def conversation(self, session: str) -> str:
        result, _ = await self._run("get", session=session, brief=True)
        return str(result["report"]["conversation"])

    async def wait(self, session: str, timeout: float | None) -> Report:
        async def settled() -> dict[str, Any] | None:
            result, _ = await self._run("get", session=session)
            fields: dict[str, Any] = result["report"]
            if "finish_reason" in fields:
                return fields
            await self._connection.obstacle()
            return None

        load = partial(load_report, self._connection)
        return await self._connection.watch_and_load(channel("settled", session), settled, load, timeout)

    async def of_conversation(self, conversation: str, *, patches: bool = False) -> list[Report]:
        """Without `patches`, an archived session's long texts are cut, and the archive is not read."""
        reports: list[Report] = []
        offset, more = 0, True
        while more:
            result, _ = await self._run("list", conversation=conversation, offset=offset, count=_PAGE, patches=patches)
            reports += await load_reports(self._connection, result["reports"])
            offset, more = offset + result["looked_at"], result["more"]
        return await self._with_obstacle(reports)

    async def find(self, query: SessionQuery) -> SessionPage:
        page = await find(self._connection, query)
        return page.model_copy(update={"reports": await self._with_obstacle(page.reports)})

    async def _with_obstacle(self, reports: list[Report]) -> list[Report]:
        """While Redis takes no writes, that is what every unsettled session waits for."""
        if all(report.settled for report in reports) or not (note := await self._connection.obstacle()):
            return reports
        return [report if report.settled else report.model_copy(update={"note": note}) for report in reports]

    async def transcript(self, session: str) -> list[dict[str, Any]]:
        result, page = await self._run("transcript_page", session=session, offset=0)
        return list(map(as_shown, await read_messages(self._run, result["owner"], 0, result["total"], page)))
