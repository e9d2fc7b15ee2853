"""The built-in tools' names, in the groups that presets grant."""

import re

READ = ("read_file", "list_files", "search", "read_git")
WRITE = ("write_file", "edit_file")
RUN = ("run_command",)
CODING = (*READ, *WRITE, *RUN)
WEB = ("fetch_url",)
DELEGATE = (
    "start_subagent",
    "message_subagent",
    "get_subagent",
    "cancel_subagent",
    "list_subagents",
    "list_agent_presets",
    "apply_changes",
)
ASK = "ask_user"
"""No preset grants it: a session has it exactly when it has `asks`."""
ALWAYS = ("list_skills", "get_skill", "save_handoff", "read_handoff", "list_handoffs")

# Not "read" and "write": in presets written for other programs, each of those names a single tool.
GROUPS = {"explore": READ, "modify": WRITE, "run": RUN, "web": WEB, "delegate": DELEGATE}


def checked(name: str) -> str:
    """For a list of tools to approve, where a name that could never match would leave its tool unguarded."""
    if not re.fullmatch(r"[\w.*-]{1,200}", name):
        raise ValueError(f"{name[:80]!r} is not a tool's name. Give each name by itself, such as run_command")
    return name
