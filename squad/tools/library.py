"""The tools that show the catalog."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from squad.catalog import Preset, Skill
from squad.catalog.entries import SKILLS_VARIABLE, skill_folder
from squad.core.limits import shorten
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad.tools.caller import Caller
from squad.tools.pages import Offset, longest, page

_DESCRIPTION_CHARACTERS = 200


class Listing(Arguments):
    query: str = Field("", max_length=200, description="Only those with all these words in the name or description.")
    offset: Offset = 0


class GetSkill(Arguments):
    name: str
    file: str | None = Field(None, description="One of the skill's `files`, to read instead of its instructions.")
    offset: Offset = 0


@tool(Effect.READ)
async def list_agent_presets(caller: Caller, arguments: Listing) -> dict[str, Any]:
    """List the kinds of subagent that start_subagent can start."""
    return _listing(caller, "agents", (await caller.catalog()).presets.values(), arguments)


@tool(Effect.READ)
async def list_skills(caller: Caller, arguments: Listing) -> dict[str, Any]:
    """List the skills: checklists for kinds of work, which get_skill loads."""
    return _listing(caller, "skills", (await caller.catalog()).skills.values(), arguments)


@tool(Effect.READ)
async def get_skill(caller: Caller, arguments: GetSkill) -> dict[str, Any]:
    """Load a skill's instructions."""
    skill = (await caller.catalog()).skill(arguments.name)
    if not arguments.file:
        files: dict[str, Any] = {"files": sorted(skill.files)} if skill.files else {}
        if files and caller.actor:
            files["folderForCommands"] = f"${SKILLS_VARIABLE}/{skill_folder(skill.name)}"
        return page(caller, _entry(skill) | files, "instructions", skill.instructions, arguments.offset)
    if arguments.file not in skill.files:
        raise ToolError(f"The skill has no such file. It has: {', '.join(sorted(skill.files)) or 'none'}.")
    content = skill.files[arguments.file]
    return page(caller, _entry(skill) | {"file": arguments.file}, "content", content, arguments.offset)


def _entry(entry: Preset | Skill) -> dict[str, Any]:
    description = shorten(entry.description, _DESCRIPTION_CHARACTERS)
    model = {"providerId": entry.provider_id, "modelId": entry.model_id} if isinstance(entry, Preset) else {}
    return {"name": entry.name, "description": description, "source": entry.source, **model}


def _listing(caller: Caller, field: str, entries: Iterable[Preset | Skill], wanted: Listing) -> dict[str, Any]:
    words = wanted.query.casefold().split()
    found = [each for each in entries if all(word in f"{each.name} {each.description}".casefold() for word in words)]
    rest = [_entry(each) for each in found[wanted.offset :]]

    def result(count: int) -> dict[str, Any]:
        shown, end = rest[:count], wanted.offset + count
        text = "\n".join(f"- {each['name']} ({each['source']}): {shorten(each['description'], 60)}" for each in shown)
        note = f"{len(found) - end} more follow. Give a query, or call again with offset={end}."
        return ({"nextOffset": end, "note": note} if end < len(found) else {}) | {"text": text, field: shown}

    return longest(result, caller.sees_whole, most=len(rest))
