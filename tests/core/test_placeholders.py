import asyncio

import pytest
from pydantic import Field

from squad.core.placeholders import without_placeholders
from squad.core.tool import Arguments, Effect, tool


class Search(Arguments):
    pattern: str
    glob: str | None = None
    limit: int = Field(50, ge=1)
    context: int = Field(2, ge=0)
    exact: bool = True


@tool(Effect.READ)
async def search(_context, arguments: Search):
    return arguments.model_dump(exclude_unset=True)


@pytest.mark.parametrize("nothing", [None, "", " ", "null", "None", "undefined", "N/A", [], {}])
def test_a_placeholder_in_an_optional_argument_means_left_out(nothing):
    given = dict.fromkeys(["glob", "limit", "context", "exact"], nothing)
    assert asyncio.run(search.call(None, {"pattern": "None", **given})) == {"pattern": "None"}


def test_zero_is_a_placeholder_only_where_it_is_not_allowed():
    meant = {"pattern": "", "context": 0, "exact": False}
    assert asyncio.run(search.call(None, meant | {"limit": 0})) == meant


def test_a_users_tool_keeps_every_value_that_its_schema_allows():
    kinds = {"title": "string", "labels": "array", "owner": ["string", "null"], "page": "integer", "body": "string"}
    schema = {"properties": {name: {"type": kind} for name, kind in kinds.items()}}
    meant = {"title": "", "labels": [], "owner": None}
    assert without_placeholders(meant | {"page": "", "body": None}, schema, text_counts=True) == meant
