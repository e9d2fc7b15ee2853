"""What each name in a tool list stands for. Names are matched in lower case."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from squad.core import tool_names

BUILT_IN = tuple(dict.fromkeys((*tool_names.CODING, *tool_names.WEB, *tool_names.DELEGATE)))

_FOREIGN: dict[tuple[str, ...], tuple[str, ...]] = {
    ("read", "read_files"): ("read_file",),
    ("glob", "ls", "list"): ("list_files",),
    ("grep", "search_codebase", "search_files"): ("search",),
    ("write", "write_to_file"): ("write_file",),
    ("edit", "multiedit", "replace_in_file"): ("edit_file",),
    ("editor", "apply_patch"): tool_names.WRITE,
    ("bash", "run_commands", "execute_command"): ("run_command",),
    # check_command does their work. It comes with run_command, so naming one grants no shell and denies none.
    ("check_command", "bashoutput", "killbash", "killshell", "taskoutput", "taskstop"): (),
    ("webfetch", "web_fetch", "fetch_web_content"): tool_names.WEB,
    ("task", "agent"): tool_names.DELEGATE,
    # Naming it grants nothing by itself: it comes with `asks`, which only whoever starts a session can give.
    (tool_names.ASK, "askuserquestion", "question", "ask_question", "ask_followup_question"): (tool_names.ASK,),
    ("skill", "skills", "use_skill"): ("list_skills", "get_skill"),
}

MEANINGS: dict[str, tuple[str, ...]] = {
    **{spelling: ours for spellings, ours in _FOREIGN.items() for spelling in spellings},
    **{name: (name,) for name in (*BUILT_IN, *tool_names.ALWAYS)},
    **tool_names.GROUPS,
    "*": tool_names.CODING,
    "all": tool_names.CODING,
    "none": (),
}

# Other programs' built-in tools. No worker will have them, so the warning can come when the file is read.
LACKING = {
    *("websearch", "web_search", "codesearch", "browser_action", "lsp", "patch", "powershell"),
    *("todowrite", "todoread", "taskcreate", "taskget", "tasklist", "taskupdate"),
    *("notebookedit", "notebookread", "slashcommand", "toolsearch"),
    *("enterplanmode", "exitplanmode"),
    *("sendmessage", "teamcreate", "teamdelete", "listmcpresourcestool", "readmcpresourcetool"),
    *("attempt_completion", "submit_and_exit", "wait_subagents"),
}


def plain(name: str) -> str:
    """An MCP server's or tool's name in the characters that providers allow. Presets may use either spelling."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", name)


def tools_named(name: str, tools: Collection[str]) -> set[str]:
    """Those that an entry of `approve` stands for: as in a preset's `tools`, or else as a pattern."""
    name = name.lower()
    return {tool for tool in tools if tool in MEANINGS.get(name, ()) or fnmatchcase(tool.lower(), name)}
