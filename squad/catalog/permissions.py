"""Reads other programs' `ask` permissions as the tools whose calls need approval. Any doubt means more approvals."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

from squad.catalog import keys
from squad.catalog.document import Document, as_names
from squad.catalog.frontmatter import Setting
from squad.catalog.tool_aliases import MEANINGS, plain
from squad.core import tool_names
from squad.core.limits import shorten

# As a permission, `edit` covers every way to change a file.
_MEANINGS = MEANINGS | {"edit": tool_names.WRITE}
_ACTIONS = ("allow", "ask", "deny")
# OpenCode's names for situations, which are no tools.
_SITUATIONS = ("external_directory", "doom_loop")


def to_approve(document: Document, granted: tuple[str, ...]) -> tuple[str, ...]:
    """Of the `granted` tools, those that `permission` or `permissions` wants asked about."""
    asked: dict[str, None] = {}
    for setting in filter(None, map(document.get, keys.PERMISSIONS)):
        rules = list(_rules(setting))
        for rule, action in rules:
            name = rule.partition("(")[0].strip()
            if action == "ask" and name.lower() not in _SITUATIONS:
                tools = _tools_named(name, granted)
                asked |= dict.fromkeys(tools)
                if tools and name != rule:
                    shown = shorten(rule, 60)
                    document.warn(
                        setting.line, f"squad cannot match {shown!r}, so every call of {name} is asked about."
                    )
        if any(action not in ("allow", "ask") or rule.lower() in _SITUATIONS for rule, action in rules):
            remedy = "Use tools or disallowedTools to take a tool away."
            document.warn(setting.line, f"Of {setting.key}, squad enforces only `ask` for a tool. {remedy}")
    return tuple(asked)


def _rules(setting: Setting) -> Iterator[tuple[str, str]]:
    """Each as a tool, which may have a pattern in brackets, and what to do about it."""
    if not isinstance(setting.value, dict):
        yield "*", _action(setting.value)
        return
    for key, value in setting.value.items():
        if key.lower() in _ACTIONS:  # Claude Code: `ask: [Bash(git push:*)]`
            yield from ((rule, key.lower()) for rule in as_names(Setting(key, value, setting.line)))
        elif isinstance(value, dict):  # OpenCode: `bash: {"git push": ask}`
            yield from ((key if each == "*" else f"{key}({each})", _action(what)) for each, what in value.items())
        else:
            yield key, _action(value)


def _action(value: Any) -> str:
    return value.lower() if isinstance(value, str) else ""


def _tools_named(name: str, granted: tuple[str, ...]) -> list[str]:
    pattern = "*".join(map(plain, name.lower().split("*")))
    if pattern in _MEANINGS and pattern != "*":
        return [tool for tool in _MEANINGS[pattern] if tool in granted]
    named = []
    for tool in map(plain, granted):
        is_server = tool.startswith("mcp__") and tool.count("__") == 1
        if fnmatchcase(tool.lower(), pattern) or fnmatchcase(tool.lower(), f"{pattern}__*"):
            named.append(f"{tool}__*" if is_server else tool)
        elif is_server and pattern.startswith(f"{tool.lower()}__"):
            named.append(pattern)
    return named
