"""A conversation as a whole, its handoffs, and the steers that tell how its sessions ended."""

from typing import Annotated

from fastapi import Path, Query

from squad.core.reports import Record, Report
from squad.servers.http import bodies
from squad.servers.http.routes.common import Shared, Wait, new_router
from squad.store.mailboxes import StoredSteer

router = new_router("conversations")


class Document(Record):
    content: str


class Steer(Record):
    """How a top-level session's turn ended. It is kept, and delivered again, until it is acknowledged."""

    id: str
    session_id: str
    text: str
    report: Report


class Steers(Record):
    steers: list[Steer]
    more: int
    """How many others are held, or still to come from sessions at work."""


class Taken(Record):
    steer: Steer | None
    """Null if none came in time."""


def _steer(stored: StoredSteer) -> Steer:
    return Steer(id=stored.id, session_id=stored.report.id, text=stored.text, report=stored.report)


@router.post("/conversations/{conversation:name}/cancel")
async def cancel_conversation(shared: Shared, conversation: str) -> list[Report]:
    """Stop all that is unsettled. Returns those sessions once they have settled, or after 10 s."""
    return await shared.squad(conversation).cancel()


@router.delete("/conversations/{conversation:name}", status_code=204)
async def delete_conversation(shared: Shared, conversation: str) -> None:
    """Remove it and all that it stored. It is a conflict if any session is unsettled."""
    await shared.squad(conversation).delete()


@router.get("/conversations/{conversation:name}/handoffs")
async def list_handoffs(shared: Shared, conversation: str) -> list[str]:
    """The paths of its handoffs."""
    return await shared.squad(conversation).handoffs()


@router.get("/conversations/{conversation:name}/handoffs/{path:names}")
async def read_handoff(shared: Shared, conversation: str, path: str) -> Document:
    return Document(content=await shared.squad(conversation).read_handoff(path))


@router.put("/conversations/{conversation:name}/handoffs/{path:names}", status_code=204)
async def save_handoff(shared: Shared, conversation: str, path: str, body: bodies.Handoff) -> None:
    await shared.squad(conversation).save_handoff(path, body.content)


@router.get("/conversations/{conversation:name}/steers")
async def list_steers(shared: Shared, conversation: str, wait: Wait = 0) -> Steers:
    """The oldest unacknowledged steers. With `wait`, it returns once there is one, or none is to come."""
    steers, more = await shared.steers(conversation, wait)
    return Steers(steers=[*map(_steer, steers)], more=more)


@router.post("/inboxes/{inbox:name}/take")
async def take_steer(
    shared: Shared,
    inbox: str,
    wait: Wait = 0,
    loan: Annotated[float, Query(gt=0, le=24 * 3600, description="Seconds until it is given out again.")] = 60,
) -> Taken:
    """Borrow the inbox's next steer, which nobody else gets meanwhile."""
    stored = await shared.take_steer(inbox, wait, loan)
    return Taken(steer=stored and _steer(stored))


@router.post("/steers/{id}/ack", status_code=204)
async def acknowledge(shared: Shared, id: Annotated[str, Path(pattern="^[0-9A-Za-z]+-[0-9]+$")]) -> None:
    """Say that a steer has been dealt with, so that it never comes again. Repeating this does no harm."""
    await shared.acknowledge(id)
