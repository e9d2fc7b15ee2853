"""Starting sessions, finding them and steering them."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import Depends, Query
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic_core import from_json

from squad.client.batch_reports import AsyncReports
from squad.core.errors import InvalidInputError
from squad.core.queries import SessionPage
from squad.core.reports import Report, Status
from squad.servers.http import bodies
from squad.servers.http.routes.common import Key, Moment, Shared, Wait, new_router, server_sent

MOST_IN_A_PAGE = 1000

router = new_router("sessions")


@router.post("/sessions", status_code=201)
async def start(shared: Shared, body: bodies.Start, key: Key = None) -> Report:
    """Queue a subagent, and return at once."""
    squad = shared.squad(body.conversation, **body.client.arguments())
    return await (await squad.start(body.task, output=body.output, key=key, **body.options())).get()


@router.get("/sessions")
async def list_sessions(
    shared: Shared,
    search: Annotated[str | None, Query(description="Words that are all in the task, label or id.")] = None,
    status: Annotated[list[Status] | None, Query()] = None,
    settled: bool | None = None,
    preset: str | None = None,
    label: str | None = None,
    metadata: Annotated[str | None, Query(description="A JSON object of entries that the metadata has.")] = None,
    since: Moment | None = None,
    until: Moment | None = None,
    conversation: str | None = None,
    tree: Annotated[str | None, Query(description="This session and its descendants.")] = None,
    roots: Annotated[bool, Query(description="Only sessions that have no parent.")] = False,
    limit: Annotated[int, Query(ge=1, le=MOST_IN_A_PAGE)] = 20,
    cursor: Annotated[str | None, Query(description="The `next_cursor` of the page before.")] = None,
    patches: bool = False,
) -> SessionPage:
    """A page of the sessions that pass every filter, newest first."""
    return await shared.squad().sessions(
        search=search,
        status=status,
        settled=settled,
        preset=preset,
        label=label,
        metadata=None if metadata is None else _entries(metadata),
        since=since,
        until=until,
        conversation=conversation,
        tree=tree,
        roots=roots,
        limit=limit,
        cursor=cursor,
        patches=patches,
    )


def _entries(metadata: str) -> Any:
    try:
        return from_json(metadata, allow_inf_nan=False)
    except ValueError:
        raise InvalidInputError('`metadata` is not JSON. Give an object, such as {"ticket": 42}.') from None


@router.get("/sessions/{id}")
async def get_session(shared: Shared, id: str, wait: Wait = 0) -> Report:
    """The report. With `wait`, it comes once the session has settled, or as it is when the time is up."""
    return await shared.wait(id, wait)


@router.post("/sessions/{id}/messages")
async def message(shared: Shared, id: str, body: bodies.Message, key: Key = None) -> Report:
    """Deliver a text at the next step, or begin a new turn with it."""
    subagent = shared.subagent(id)
    await subagent.message(body.text, notify_parent=body.notify_parent, key=key, files=bodies.attachments(body.files))
    return await subagent.get()


@router.post("/sessions/{id}/cancel")
async def cancel(shared: Shared, id: str) -> Report:
    """Stop the session and its descendants, and wait up to 10 s for them to settle."""
    await shared.squad().cancel(id)
    return await shared.subagent(id).get()


@router.post("/sessions/{id}/fork", status_code=201)
async def fork(shared: Shared, id: str, body: bodies.Fork | None = None, key: Key = None) -> Report:
    """Begin a new session with this one's transcript. An option that is not given stays as it is here."""
    body = body or bodies.Fork()
    forked = await shared.subagent(id).fork(body.text, step=body.step, output=body.output, key=key, **body.options())
    return await forked.get()


async def _batch(shared: Shared, body: bodies.Batch, key: Key = None) -> AsyncReports:
    """A dependency, so that a bad request is refused before the stream begins."""
    tasks = [item if isinstance(item, str) else {"task": item.task, **item.options()} for item in body.tasks]
    squad = shared.squad(body.conversation, **body.client.arguments())
    return squad.map(
        tasks, output=body.output, key=key, concurrency=body.concurrency, retry_model=body.retry_model, **body.options()
    )


@router.post("/batches", response_class=EventSourceResponse)
async def run_batch(reports: Annotated[AsyncReports, Depends(_batch)]) -> AsyncIterator[ServerSentEvent]:
    """Run a subagent for each task, and send each `Report` as it settles.

    Items are started only while the connection is open. Sent again with the same key, it runs what has not completed.
    """
    async for event in server_sent(reports):
        yield event
