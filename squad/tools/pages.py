"""Fits long texts into what a model is shown."""

import json
from typing import Annotated, Any

from pydantic import Field

from squad.core.limits import TOOL_OUTPUT_CHARACTERS

Offset = Annotated[int, Field(ge=0, description="Where to continue a text that was cut: the result's nextOffset.")]

# The rest is left for a result's other fields.
_PAGE_CHARACTERS = TOOL_OUTPUT_CHARACTERS - 8000


def page(field: str, text: str, offset: int) -> dict[str, Any]:
    part = text[offset : offset + _PAGE_CHARACTERS]
    while len(json.dumps(part, ensure_ascii=False)) > _PAGE_CHARACTERS + 2:
        part = part[: len(part) * 7 // 8]
    end = offset + len(part)
    if end >= len(text):
        return {field: part}
    note = f"Cut at character {end} of {len(text)}. Call again with offset={end} for the rest."
    return {field: part, "nextOffset": end, "note": note}


def excerpt(text: str, characters: int = 1000) -> str:
    return text if len(text) <= characters else text[: characters - 1] + "…"
