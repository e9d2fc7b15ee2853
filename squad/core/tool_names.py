"""The built-in tools' names, in the groups that presets grant."""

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
