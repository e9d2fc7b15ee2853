"""Approvals and questions. The first answer wins, and a second is a conflict."""

from squad.core.asks import Ask
from squad.servers.http import bodies
from squad.servers.http.routes.common import Shared, new_router

router = new_router("asks")


@router.get("/asks")
async def list_asks(shared: Shared, conversation: str | None = None) -> list[Ask]:
    """The open ones, beginning with the next to expire."""
    return await shared.squad(conversation).asks(everywhere=conversation is None)


@router.post("/asks/{id}/approve", status_code=204)
async def approve(shared: Shared, id: str, body: bodies.Approval | None = None) -> None:
    """Let the call run, once."""
    await shared.squad().approve(id, **dict(body or ()))


@router.post("/asks/{id}/deny", status_code=204)
async def deny(shared: Shared, id: str, body: bodies.Denial | None = None) -> None:
    """Refuse the call, or decline the question. The model reads the reason."""
    await shared.squad().deny(id, **dict(body or ()))


@router.post("/asks/{id}/answer", status_code=204)
async def answer(shared: Shared, id: str, body: bodies.Answer) -> None:
    """Answer a question."""
    await shared.squad().answer(id, body.text)
