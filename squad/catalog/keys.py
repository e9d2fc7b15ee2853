"""The frontmatter keys that squad knows, in the form that `canonical` gives them."""

import difflib
from functools import lru_cache

from squad.core.options import PresetOptions

TOOL_LISTS = ("tools", "disallowedtools")
PERMISSIONS = ("permission", "permissions")
OPTIONS = {name.replace("_", ""): name for name in PresetOptions.model_fields}
"""The keys that are also options of `start`, with the names of their fields."""
PRESET = {
    *TOOL_LISTS,
    *PERMISSIONS,
    *OPTIONS,
    "name",
    "description",
    "providerid",
    "modelid",
    "cwd",
    "queue",
    "isolation",
    "sandbox",
    "network",
    "skills",
}
UNENFORCED = {"permissionmode", "readonly"}
WORKERS_OWN = {
    *("apibase", "apiurl", "baseurl", "endpoint", "url", "headers"),
    *("apikey", "key", "token", "env"),
    *("command", "hooks", "mcp", "mcpservers"),
}
# Meaningless to squad, but they mark the end of a description that spills over several lines.
_IGNORED = {"author", "category", "color", "license", "metadata", "mode", "tags", "temperature", "version"}
_RECOGNISED = PRESET | UNENFORCED | WORKERS_OWN | _IGNORED

_SPELLINGS = {
    "allowedtools": "tools",
    "model": "modelid",
    "provider": "providerid",
    "maxturns": "maxiterations",
    "maxsteps": "maxiterations",
}


def canonical(key: str) -> str:
    plain = key.lower().replace("-", "").replace("_", "")
    return _SPELLINGS.get(plain, plain)


def is_recognised(key: str) -> bool:
    return canonical(key) in _RECOGNISED or is_misspelt_tool_list(key)


@lru_cache(maxsize=256)
def is_misspelt_tool_list(key: str) -> bool:
    name = canonical(key)
    return name not in TOOL_LISTS and bool(difflib.get_close_matches(name, (*TOOL_LISTS, "allowedtools"), cutoff=0.8))
