"""What the agent loop consults before a tool call, in case a person has a say in it."""

from typing import NamedTuple, Protocol

from squad.core.tool import ToolResult
from squad_workers.agent.transcript import Call


class Cleared(NamedTuple):
    """A person has let the call go ahead."""

    context: object
    """What the tool is handed for this call alone, or None for the usual. Only this can widen a permission."""
    at_most_once: bool = True


class Approver(Protocol):
    def watches(self, call: Call) -> bool:
        """Whether a call that only reads may need a person, and so must not start early beside other reads."""

    async def decide(self, call: Call) -> Cleared | ToolResult | None:
        """For the first open call: None if it needs nobody, or a result to record in place of running it.

        It raises to take the turn away from the loop until a person has answered.
        """
