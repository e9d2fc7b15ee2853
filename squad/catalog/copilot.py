"""GitHub Copilot's names for tools, in lower case.

They count only in Copilot's files: elsewhere `edit` is a single tool, and `fetch` may be one of the user's own.
"""

from collections.abc import Iterable
from pathlib import Path

from squad.core import tool_names

SUFFIX = ".agent"

_SETS: dict[str, tuple[str, ...]] = {
    "read": ("read_file", "list_files"),
    "search": tool_names.READ,
    "edit": tool_names.WRITE,
    "execute": tool_names.RUN,
    "runcommands": tool_names.RUN,
    "web": tool_names.WEB,
    "agent": tool_names.DELEGATE,
}
_EDITORS_SETS = {"vscode", "browser", "new", "runnotebooks", "runtasks"}
_TOOLS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("codebase",): tool_names.READ,
    ("changes",): ("read_git",),
    ("readfile",): ("read_file",),
    ("filesearch", "listdirectory", "findtestfiles"): ("list_files",),
    ("textsearch", "usages"): ("search",),
    ("editfiles",): tool_names.WRITE,
    ("createfile",): ("write_file",),
    ("runinterminal", "runtests", "shell", "terminal"): tool_names.RUN,
    ("fetch",): tool_names.WEB,
    ("runsubagent", "custom-agent"): tool_names.DELEGATE,
}
MEANINGS = _SETS | {name: ours for names, ours in _TOOLS.items() for name in names}
EDITOR_ONLY = {
    *_EDITORS_SETS,
    *("problems", "vscodeapi", "opensimplebrowser", "extensions", "githubrepo", "searchresults"),
    *("terminallastcommand", "terminalselection", "getterminaloutput", "testfailure", "createdirectory"),
    *("think", "todo", "todos"),
}
_TELLING = {"codebase", "editfiles", "runcommands", "runinterminal", "vscodeapi"}


def wrote(path: Path, tools: Iterable[str]) -> bool:
    """Whether a preset is Copilot's, by its name, its place or its tools."""
    if path.stem.lower().endswith(SUFFIX) or path.parent.parts[-2:] == (".github", "agents"):
        return True
    return any(name.lower() in _TELLING or ("/" in name and name.partition("/")[0] in _SETS) for name in tools)


def is_editor_only(name: str) -> bool:
    """`name` is as `unqualified` gives it."""
    return name.lower() in EDITOR_ONLY or (not name.startswith("mcp__") and "/" in name)


def unqualified(name: str) -> str:
    """`set/tool` as the tool, and `server/tool` as an MCP server's. What squad lacks of a set stays as it is."""
    owner, slash, tool = name.rpartition("/")
    if not slash or name.startswith("mcp__"):
        return name
    if owner.lower() in _SETS or owner.lower() in _EDITORS_SETS:
        return owner if tool == "*" else tool if tool.lower() in MEANINGS else name
    return f"mcp__{owner}__{tool}"
