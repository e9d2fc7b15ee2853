"""What the catalog holds."""

import hashlib
import re
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from squad.core import tool_names
from squad.core.options import PresetOptions
from squad.core.reports import Record

Source = Literal["bundled", "global", "project"]

SKILLS_VARIABLE = "SQUAD_SKILLS"
"""Tells an agent's commands where its worker has put the skills' files."""


class Entry(Record):
    name: str
    description: str = ""
    source: Source
    path: str


class Preset(PresetOptions, Entry):
    """A kind of agent: its prompt, its model and what it may do."""

    prompt: str = Field(repr=False)
    provider_id: str | None = None
    model_id: str | None = None
    """As written. The aliases `sonnet`, `opus`, `haiku` and `inherit` are in lower case, and not resolved."""
    other_model_ids: tuple[str, ...] = ()
    """The rest of a list of models. The first that has a route is used."""
    model_line: int = Field(1, repr=False)
    """Where the file names its model. Whether a name will do depends on settings, so it is judged later."""
    cwd: str | None = None
    queue: str | None = None
    isolation: Literal["worktree"] | None = None
    sandbox: Literal["required"] | None = None
    network: bool = True
    skills: tuple[str, ...] = ()
    """The skills to preload."""
    tools: tuple[str, ...] = tool_names.CODING
    """Built-in tools, beyond those that every agent has."""
    worker_tools: tuple[str, ...] = ()
    """Names that only a worker can know: its registered tools and MCP servers."""


class Skill(Entry):
    """Instructions that an agent loads when it needs them."""

    instructions: str = Field(repr=False)
    files: dict[str, str] = Field(default_factory=dict, repr=False)
    """The text files beside a SKILL.md, by relative path."""


def skill_folder(name: str) -> str:
    """A skill's folder under SKILLS_VARIABLE. A name can be any text, and some disks ignore case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9._-]*", name):
        return name
    return f"{re.sub(r'[^a-z0-9]+', '-', name.lower())[:60]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


class Problem(Record):
    """Something wrong in a file. An error keeps the file from loading; a warning does not."""

    path: str
    line: int
    message: str
    severity: Literal["error", "warning"]

    def __str__(self) -> str:
        path = self.path if self.path.isprintable() else repr(self.path)
        return f"{path}:{self.line}: {self.message}"


@dataclass(frozen=True)
class Parsed:
    """The outcome of reading one file. A broken file has no entry, claims its name all the same, and has one error."""

    name: str
    path: str
    entry: Preset | Skill | None
    problems: tuple[Problem, ...]
    aliases: tuple[str, ...] = ()


class BrokenFileError(Exception):
    def __init__(self, line: int, message: str) -> None:
        super().__init__(message)
        self.line = line
