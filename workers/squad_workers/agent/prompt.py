"""The system prompt. It is built once for a session, so that its providers can cache it."""

import asyncio
import os
from collections.abc import Iterable
from pathlib import Path

from squad.core.limits import TOOL_OUTPUT_CHARACTERS


def system_prompt(preset_prompt: str, directory: str, project_notes: str, skills: Iterable[str]) -> str:
    sections = [
        preset_prompt,
        f"# Workspace\n\nYour working directory is {directory}. Give paths relative to it.\n"
        "Nobody can answer questions while you work. Your last reply is your result, so make it complete.\n"
        f"Skills that get_skill can load: {', '.join(skills) or 'none'}.",
    ]
    if project_notes.strip():
        sections.append(f"# The project's AGENTS.md\n\n{project_notes.strip()}")
    return "\n\n".join(sections)


async def read_project_notes(directory: Path) -> str:
    """Each AGENTS.md from the repository's root down to `directory`."""
    folders = [directory, *directory.parents]
    depth = next((index for index, folder in enumerate(folders) if os.path.exists(f"{folder}/.git")), 0)
    files = [folder / "AGENTS.md" for folder in folders[depth::-1]]
    # A link must not bring a file from outside the project into the prompt.
    found = [file for file in files if file.is_file() and file.resolve().is_relative_to(folders[depth])]
    return "\n\n".join([await asyncio.to_thread(_read, file) for file in found])


def _read(file: Path) -> str:
    with file.open(encoding="utf-8-sig", errors="replace") as stream:
        text = stream.read(TOOL_OUTPUT_CHARACTERS)
        return text + "\n[Cut. Use read_file for the rest.]" if stream.read(1) else text
