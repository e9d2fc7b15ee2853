"""A client for a command, and the few look-ups across conversations that the client lacks."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from squad.client.async_client import AsyncSquad
from squad.core.errors import NotFoundError
from squad.core.limits import shorten
from squad.store.store import Store


@asynccontextmanager
async def connect(
    *, model: str | None = None, cwd: str | None = None, no_project_files: bool = False, conversation: str | None = None
) -> AsyncIterator[AsyncSquad]:
    async with AsyncSquad(cwd=cwd, conversation=conversation, model=model, project_files=not no_project_files) as squad:
        yield squad


async def stop(*tasks: asyncio.Task[Any]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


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
