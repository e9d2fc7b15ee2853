"""The tools that show the catalog."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from squad.catalog import Preset, Skill
from squad.core.limits import shorten
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad.tools.caller import Caller
from squad.tools.pages import Offset, page

_DESCRIPTION_CHARACTERS = 200


class GetSkill(Arguments):
    name: str
    file: str | None = Field(None, description="One of the skill's `files`, to read instead of its instructions.")
    offset: Offset = 0


@tool(Effect.READ)
async def list_agent_presets(caller: Caller, arguments: Arguments) -> dict[str, Any]:
    """List the kinds of subagent that start_subagent can start."""
    presets = (await caller.catalog()).presets.values()
    agents = [_entry(preset) | {"providerId": preset.provider_id, "modelId": preset.model_id} for preset in presets]
    return {"text": _listing(presets), "agents": agents}


@tool(Effect.READ)
async def list_skills(caller: Caller, arguments: Arguments) -> dict[str, Any]:
    """List the skills: checklists for kinds of work, which get_skill loads."""
    skills = (await caller.catalog()).skills.values()
    return {"text": _listing(skills), "skills": [_entry(skill) for skill in skills]}


@tool(Effect.READ)
async def get_skill(caller: Caller, arguments: GetSkill) -> dict[str, Any]:
    """Load a skill's instructions."""
    skill = (await caller.catalog()).skill(arguments.name)
    if not arguments.file:
        files = {"files": sorted(skill.files)} if skill.files else {}
        return _entry(skill) | page("instructions", skill.instructions, arguments.offset) | files
    if arguments.file not in skill.files:
        raise ToolError(f"The skill has no such file. It has: {', '.join(sorted(skill.files)) or 'none'}.")
    return _entry(skill) | {"file": arguments.file} | page("content", skill.files[arguments.file], arguments.offset)


def _entry(entry: Preset | Skill) -> dict[str, Any]:
    description = shorten(entry.description, _DESCRIPTION_CHARACTERS)
    return {"name": entry.name, "description": description, "source": entry.source}


def _listing(entries: Iterable[Preset | Skill]) -> str:
    return "\n".join(f"- {entry.name} ({entry.source}): {shorten(entry.description, 60)}" for entry in entries)
