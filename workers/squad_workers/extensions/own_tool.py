"""A tool whose schema comes from another process, which also checks the arguments."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import RootModel

from squad.core.tool import Effect, Result, Tool
from squad_workers.leases import Holding

UNKNOWN_EFFECTS = "It may have run in part: check what it did before you repeat it."


class AnyArguments(RootModel[dict[str, Any]]):
    pass


@dataclass(frozen=True)
class OwnTool(Tool[Holding]):
    parameters: dict[str, Any]

    @cached_property
    def schema(self) -> dict[str, Any]:
        function = {"name": self.name, "description": self.description, "parameters": self.parameters}
        return {"type": "function", "function": function}


def own_tool(
    name: str,
    description: str,
    parameters: dict[str, Any],
    effect: Effect,
    run: Callable[[Holding, dict[str, Any]], Awaitable[Result]],
) -> OwnTool:
    async def function(holding: Holding, arguments: AnyArguments) -> Result:
        # After an outage, the watchdog kills every new process until a renewal comes through.
        await holding.renewed()
        return await run(holding, arguments.root)

    return OwnTool(name, description, effect, AnyArguments, function, parameters)
