"""Turns a preset's `tools` and `disallowedTools` into the tools that it gets. Any doubt means fewer tools."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

from squad.catalog import copilot
from squad.catalog.document import Document, as_flag, as_names
from squad.catalog.entries import BrokenFileError
from squad.catalog.frontmatter import Setting
from squad.catalog.tool_aliases import BUILT_IN, LACKING, MEANINGS, plain
from squad.core import tool_names
from squad.core.limits import shorten

_NAME = re.compile(r"[\w.:/*-]{1,200}")
_READS_GIT = re.compile(r"^bash\s*\((.*,)?\s*git(:\*| \*| (diff|log|show|status)\b)", re.IGNORECASE)
_MOST_NAMES = 1000


def resolve(document: Document) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The built-in tools, and the names that are left to the worker."""
    listed, disallowed = document.get("tools"), document.get("disallowedtools")
    is_list = listed is not None and not isinstance(listed.value, dict)
    grant = _Grant(document, copilot.wrote(document.path, as_names(listed) if listed and is_list else ()))
    if listed and grant.is_copilots and isinstance(listed.value, list):
        # A server's name may have spaces, and none of its words is a tool.
        listed = replace(listed, value=[re.sub(r"(?<=\w) +(?=\w)", "_", name) for name in listed.value])
    if listed is None:
        grant.built_in.update(tool_names.CODING)
    elif isinstance(listed.value, dict):
        grant.switch(listed)
    else:
        if not as_names(listed) and listed.value != []:
            document.warn(listed.line, f"{listed.key} is empty, so it grants none. Remove it to get the default tools.")
        grant.allow(as_names(listed), listed.line)
    if disallowed:
        grant.deny(as_names(disallowed), disallowed.line)
    return tuple(name for name in BUILT_IN if name in grant.built_in), tuple(grant.workers)


class _Grant:
    def __init__(self, document: Document, is_copilots: bool) -> None:
        self.warn, self.is_copilots = document.warn, is_copilots
        self.meanings = MEANINGS | copilot.MEANINGS if is_copilots else MEANINGS
        self.built_in: set[str] = set()
        self.workers: list[str] = []

    def switch(self, setting: Setting) -> None:
        """A map adjusts a default, so it need not mention reading. One that grants anything must grant all the rest."""
        flags = {
            name: as_flag(value, setting.line, f"The tool {shorten(name, 60)!r}")
            for name, value in setting.value.items()
        }
        if flags.get("*", True):
            self.built_in.update(tool_names.READ if any(flags.values()) else tool_names.CODING)
        self.allow([name for name, on in flags.items() if on], setting.line)
        self.deny([name for name, on in flags.items() if not on and name != "*"], setting.line)

    def allow(self, items: list[str], line: int) -> None:
        dropped = []
        for item, name in self._checked(items, line):
            if name != item:
                self.warn(line, f"squad cannot enforce {shorten(item, 60)!r}, so it is dropped. {name} allows any use.")
                if _READS_GIT.search(item):
                    self.built_in.add("read_git")
            elif name.lower() in self.meanings:
                self.built_in.update(self.meanings[name.lower()])
            elif self.is_copilots and (copilot.is_editor_only(name) or name.lower() in LACKING):
                dropped.append(name)
            elif name.lower() in LACKING:
                self.warn(line, f"squad has no tool like {name}, so it is dropped.")
            elif (worker_tool := name.removesuffix("__*")) not in self.workers:
                self.workers.append(worker_tool)
        if dropped:
            self.warn(line, f"These tools need an editor, so they are dropped: {shorten(', '.join(dropped), 400)}.")

    def deny(self, items: list[str], line: int) -> None:
        for item, name in self._checked(items, line):
            pattern = name.lower().removesuffix("__*")
            denied = {
                tool for spelling, ours in self.meanings.items() if fnmatchcase(spelling, pattern) for tool in ours
            }
            if "read_file" in denied:  # A diff would show the same text.
                denied.add("read_git")
            if name != item and denied & self.built_in:
                self.warn(line, f"squad cannot enforce {shorten(item, 60)!r}, so all of {name} is denied.")
            if "*" not in pattern and denied.intersection(tool_names.ALWAYS):
                self.warn(line, f"{name} cannot be denied: every agent has the skill and handoff tools.")
            if "*" not in pattern and tool_names.ASK in denied:
                self.warn(line, f"{name} cannot be denied: every agent may ask when a person is there to answer.")
            self.built_in -= denied
            self.workers = [tool for tool in self.workers if self._survives(tool, pattern, line)]

    def _checked(self, items: list[str], line: int) -> list[tuple[str, str]]:
        return _checked(
            [copilot.unqualified(item) if self.is_copilots and "(" not in item else item for item in items], line
        )

    def _survives(self, tool: str, pattern: str, line: int) -> bool:
        name, pattern = plain(tool).lower(), "*".join(map(plain, pattern.split("*")))
        if fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}__*"):
            return False
        # A server's tools are not known here, so a wildcard that could match one of them counts.
        start, wildcard, _ = pattern.partition("*")
        is_server = name.startswith("mcp__") and name.count("__") == 1
        if start.startswith(f"{name}__") or (is_server and wildcard and f"{name}__".startswith(start)):
            self.warn(line, f"Part of {tool} is denied, so all of it is dropped. List the tools that you want from it.")
            return False
        return True


def _checked(items: list[str], line: int) -> list[tuple[str, str]]:
    """Each item with its tool's name, which differs for a rule such as `Bash(git diff:*)`."""
    if len(items) > _MOST_NAMES:
        raise BrokenFileError(line, f"The tool list is longer than the limit of {_MOST_NAMES} names.")
    pairs = [(item, item.partition("(")[0].strip()) for item in items]
    for item, name in pairs:
        if not _NAME.fullmatch(name) or item.count("(") != item.count(")"):
            raise BrokenFileError(line, f"{shorten(item, 60)!r} is not a tool's name. Put commas between plain names.")
    return pairs
