"""The tools that both an agent and an outside parent can have, by name."""

from squad.core.tool import Tool
from squad.tools import delegation, handoffs, library
from squad.tools.caller import Caller

SHARED_TOOLS: dict[str, Tool[Caller]] = {
    tool.name: tool
    for tool in (
        delegation.start_subagent,
        delegation.message_subagent,
        delegation.get_subagent,
        library.list_agent_presets,
        library.list_skills,
        library.get_skill,
        handoffs.save_handoff,
        handoffs.read_handoff,
        delegation.cancel_subagent,
        delegation.list_subagents,
        handoffs.list_handoffs,
        delegation.apply_changes,
    )
}
