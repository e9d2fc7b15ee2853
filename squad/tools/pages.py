"""Fits long texts and lists into what a model is shown."""

import json
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import Field

from squad.core.limits import TOOL_OUTPUT_CHARACTERS
from squad.core.tool import Arguments
from squad.tools.caller import Caller

Offset = Annotated[int, Field(ge=0, description="Where to continue what was cut: the result's nextOffset.")]

# The rest is left for a result's other fields.
_PAGE_CHARACTERS = TOOL_OUTPUT_CHARACTERS - 8000
# If the other fields leave no room, paging must still come to an end.
_LEAST_CHARACTERS = 500


class Paged(Arguments):
    offset: Offset = 0


def page(caller: Caller, others: dict[str, Any], field: str, text: str, offset: int) -> dict[str, Any]:
    def result(length: int) -> dict[str, Any]:
        end = offset + length
        note = f"Cut at character {end} of {len(text)}. Call again with offset={end} for the rest."
        return others | {field: text[offset:end]} | ({"nextOffset": end, "note": note} if end < len(text) else {})

    def fits(shown: dict[str, Any]) -> bool:
        return len(json.dumps(shown[field], ensure_ascii=False)) <= _PAGE_CHARACTERS + 2 and caller.sees_whole(shown)

    return longest(result, fits, most=min(len(text) - offset, _PAGE_CHARACTERS), least=_LEAST_CHARACTERS)


def rows_page(caller: Caller, field: str, rows: list[Any], offset: int) -> dict[str, Any]:
    def result(count: int) -> dict[str, Any]:
        end = offset + count
        note = f"{len(rows) - end} more follow. Call again with offset={end}."
        return {field: rows[offset:end]} | ({"nextOffset": end, "note": note} if end < len(rows) else {})

    return longest(result, caller.sees_whole, most=len(rows) - offset)


def longest(
    result: Callable[[int], dict[str, Any]], fits: Callable[[dict[str, Any]], bool], *, most: int, least: int = 1
) -> dict[str, Any]:
    """The result with about the largest amount that fits, or else with the least."""
    amount = max(most, 0)
    while not fits(shown := result(amount)) and amount > least:
        amount = max(amount * 7 // 8, least)
    return shown


def excerpt(text: str, characters: int = 1000) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
