"""The tools with which a conversation's agents leave documents for each other."""

from typing import Annotated, Any

from pydantic import Field

from squad.core.tool import Arguments, Effect, tool
from squad.tools.caller import Caller
from squad.tools.pages import Offset, Paged, page, rows_page

HandoffPath = Annotated[str, Field(description="A relative name such as auth/recon.md. Not a workspace file.")]


class Save(Arguments):
    path: HandoffPath
    content: str


class Read(Arguments):
    path: HandoffPath
    offset: Offset = 0


@tool(Effect.IDEMPOTENT)
async def save_handoff(caller: Caller, arguments: Save) -> dict[str, Any]:
    """Save a document that every agent in this conversation can read, replacing any at that path."""
    conversations = (await caller.store()).conversations
    path = await conversations.save_handoff(caller.terms, arguments.path, arguments.content, actor=caller.actor)
    return {"path": path, "handoffPath": path}


@tool(Effect.READ)
async def read_handoff(caller: Caller, arguments: Read) -> dict[str, Any]:
    """Read a document that was saved with save_handoff."""
    content = await (await caller.store()).conversations.read_handoff(caller.terms.id, arguments.path)
    return page(caller, {"path": arguments.path, "handoffPath": arguments.path}, "content", content, arguments.offset)


@tool(Effect.READ)
async def list_handoffs(caller: Caller, arguments: Paged) -> dict[str, Any]:
    """List the saved handoffs."""
    paths = await (await caller.store()).conversations.handoffs(caller.terms.id)
    return rows_page(caller, "handoffs", paths, arguments.offset)
