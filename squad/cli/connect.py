"""A client for a command."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from squad.client.async_client import AsyncSquad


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
