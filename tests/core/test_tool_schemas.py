"""What a model is told of a tool's arguments."""

import asyncio

import pytest
from pydantic import Field

from squad.core.tool import Arguments, Effect, ToolError, tool


class Note(Arguments):
    title: str = Field(max_length=200)
    body: str = Field(max_length=4096)


@tool(Effect.READ)
async def note(_, arguments: Note):
    """Take a note."""
    return arguments.body


def test_a_length_too_great_for_a_servers_grammar_is_checked_but_not_stated():
    properties = note.schema["function"]["parameters"]["properties"]
    assert [each.get("maxLength") for each in properties.values()] == [200, None]
    with pytest.raises(ToolError, match="4096"):
        asyncio.run(note.call(None, {"title": "a", "body": "b" * 4097}))
