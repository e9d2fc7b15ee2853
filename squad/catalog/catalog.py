"""The presets and skills in force, and their stored form."""

import difflib
import json
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from types import MappingProxyType
from typing import Generic, Self, TypeVar

from squad.catalog.entries import Parsed, Preset, Problem, Skill
from squad.core.blobs import Blob
from squad.core.errors import InvalidInputError, NotFoundError
from squad.core.limits import NAME_CHARACTERS, shorten

_Entry = TypeVar("_Entry", Preset, Skill)

_NAMES_IN_AN_ERROR = 40


@dataclass
class Shelf(Generic[_Entry]):
    """The entries of one kind. A name belongs either to an entry or to the error that kept it from loading."""

    kind: type[_Entry]
    entries: dict[str, _Entry] = field(default_factory=dict)
    broken: dict[str, Problem] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)

    def put(self, parsed: Parsed) -> None:
        """Give the file its name, in place of whichever had it."""
        self.aliases |= dict.fromkeys(parsed.aliases, parsed.name)
        if isinstance(parsed.entry, self.kind):
            self.entries[parsed.name] = parsed.entry
            self.broken.pop(parsed.name, None)
        else:
            self.broken[parsed.name] = parsed.problems[0]
            self.entries.pop(parsed.name, None)

    def real_name(self, name: str) -> str:
        return name if name in self.entries or name in self.broken else self.aliases.get(name, name)

    def get(self, name: str) -> _Entry:
        name = self.real_name(name)
        if name in self.entries:
            return self.entries[name]
        noun, shown = self.kind.__name__.lower(), shorten(str(name), NAME_CHARACTERS)
        if name in self.broken:
            raise InvalidInputError(f"The {noun} {shown!r} cannot be loaded. {self.broken[name]}")
        raise NotFoundError(f"There is no {noun} named {shown!r}. Known {noun}s: {self._names_like(shown)}.")

    def _names_like(self, name: str) -> str:
        closest = difflib.get_close_matches(name, self.entries, n=_NAMES_IN_AN_ERROR, cutoff=0)
        others = len(self.entries) - len(closest)
        return (", ".join(sorted(closest)) or "none") + (f" and {others} more" if others else "")

    def pack(self) -> Blob:
        """Without the entries' paths, which mean nothing on another machine."""
        content = {
            "entries": {name: entry.model_dump() | {"path": ""} for name, entry in self.entries.items()},
            "broken": {name: problem.model_dump() for name, problem in self.broken.items()},
            "aliases": self.aliases,
        }
        return Blob(zlib.compress(json.dumps(content, sort_keys=True).encode()))

    def unpack(self, data: bytes) -> None:
        content = json.loads(zlib.decompress(data))
        self.entries = {name: self.kind.model_validate(entry) for name, entry in content["entries"].items()}
        self.broken = {name: Problem.model_validate(problem) for name, problem in content["broken"].items()}
        self.aliases = content.get("aliases", {})


class Catalog:
    """It never changes, so threads can share it."""

    def __init__(self, presets: Shelf[Preset], skills: Shelf[Skill], problems: Iterable[Problem]) -> None:
        self._presets = presets
        self._skills = skills
        self.presets: Mapping[str, Preset] = MappingProxyType(dict(sorted(presets.entries.items())))
        self.skills: Mapping[str, Skill] = MappingProxyType(dict(sorted(skills.entries.items())))
        self.problems = tuple(sorted(problems, key=lambda problem: (problem.path, problem.line)))

    @classmethod
    def from_blobs(cls, presets: bytes | None, skills: bytes) -> Self:
        """A worker's copy, which needs no files. Of the problems, it has only those that block a name."""
        preset_shelf, skill_shelf = Shelf(Preset), Shelf(Skill)
        if presets is not None:
            preset_shelf.unpack(presets)
        skill_shelf.unpack(skills)
        return cls(preset_shelf, skill_shelf, [*preset_shelf.broken.values(), *skill_shelf.broken.values()])

    def preset(self, name: str) -> Preset:
        return self._presets.get(name)

    def find_preset(self, name: str) -> Preset | None:
        return self.presets.get(self._presets.real_name(name))

    def skill(self, name: str) -> Skill:
        return self._skills.get(name)

    @cached_property
    def presets_blob(self) -> Blob:
        return self._presets.pack()

    @cached_property
    def skills_blob(self) -> Blob:
        return self._skills.pack()
