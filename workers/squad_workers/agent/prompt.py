"""The system prompt. It is built once for a session, so that its providers can cache it."""

from collections.abc import Collection

from squad.catalog import Skill
from squad.catalog.entries import SKILLS_VARIABLE
from squad.core.limits import shorten

SITUATION = "\n\n# Where you are\n\n"
"""Begins the prompt's last section. What comes before it is the same for sibling sessions, which share its cache."""

SKILLS_CHARACTERS = 8000
_DESCRIPTION_LENGTHS = (160, 80, 40)


def system_prompt(preset_prompt: str, directory: str, skills: Collection[Skill], *more: str, asks: bool) -> str:
    questions = "Only ask_user reaches a person" if asks else "Nobody can answer questions"
    workspace = (
        f"# Workspace\n\nYour working directory is {directory}. Give paths relative to it.\n"
        f"{questions} while you work. Your last reply is your result, so make it complete."
    )
    return "\n\n".join([preset_prompt, workspace, *filter(None, [_skills(skills), *more])])


def _skills(skills: Collection[Skill]) -> str:
    if not skills:
        return ""
    lead = "# Skills\n\nget_skill loads these."
    if any(skill.files for skill in skills):
        lead += f" Commands find a skill's files, read-only, in its folder under ${SKILLS_VARIABLE}."
    nearest_first = sorted(skills, key=lambda skill: ("project", "global", "bundled").index(skill.source))
    for length in _DESCRIPTION_LENGTHS:
        lines = [f"- {skill.name}: {shorten(skill.description, length)}".removesuffix(": ") for skill in nearest_first]
        if len(listing := "\n".join(lines)) <= SKILLS_CHARACTERS:
            return f"{lead}\n{listing}"
    names = ", ".join(skill.name for skill in nearest_first)
    if len(names) > SKILLS_CHARACTERS:
        names = names[:SKILLS_CHARACTERS].rpartition(", ")[0] + ", …"
    return f"{lead} There are {len(skills)}: give list_skills a query to search their descriptions.\n{names}"
