"""A client for a command, and the few look-ups across conversations that the client lacks."""

from squad.async_client import AsyncSquad
from squad.errors import NotFoundError
from squad.limits import shorten
from squad.store.store import Store


def connect(
    *, model: str | None = None, cwd: str | None = None, no_project_files: bool = False, conversation: str | None = None
) -> AsyncSquad:
    return AsyncSquad(cwd=cwd, conversation=conversation, model=model, project_files=not no_project_files)


def is_local(squad: AsyncSquad) -> bool:
    return squad._producer.local is not None


async def store_of(squad: AsyncSquad) -> Store:
    return await squad._producer.store()


async def conversation_of(squad: AsyncSquad, id: str) -> str:
    """`id` is a session's, or else the conversation's own."""
    store = await store_of(squad)
    try:
        return (await store.sessions.get(id)).conversation
    except NotFoundError:
        if await store.conversations.exists(id):
            return id
    raise NotFoundError(f"There is no session or conversation '{shorten(id, 80)}'. `squad ls` shows the recent ones.")
