"""The tools granted to one session. Whatever goes wrong in a call becomes a result that the model can act on."""

import json
import logging
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple, cast

from pydantic import BaseModel

from squad.core.errors import SquadError
from squad.core.limits import TOOL_OUTPUT_CHARACTERS, shorten
from squad.core.tool import Effect, Tool, ToolResult
from squad_workers.agent.transcript import Call

log = logging.getLogger(__name__)


class Granted(NamedTuple):
    tool: Tool[Any]
    context: object


class Toolbox:
    def __init__(self, granted: Iterable[Granted]) -> None:
        self._granted = {grant.tool.name: grant for grant in granted}
        self.names = self._granted.keys()
        self.schemas = [grant.tool.schema for grant in self._granted.values()]

    def effect(self, call: Call) -> Effect:
        return self._granted[call.name].tool.effect if call.name in self._granted else Effect.READ

    async def checked(self, call: Call) -> BaseModel:
        """The very arguments that the tool's function would get. Raises `ToolError` if they are bad."""

        async def give_back(_: object, arguments: Any) -> Any:
            return arguments

        tool = replace(self._granted[call.name].tool, function=give_back)
        return cast(BaseModel, await tool.call(None, call.arguments))

    async def run(self, call: Call, context: object = None) -> ToolResult:
        """A `context` takes the place of the one that the tool was granted with."""
        result = await self._call(call, context)
        return result.with_text(_fit(result.text) or "(no output)")

    async def _call(self, call: Call, context: object) -> ToolResult:
        if call.name not in self._granted:
            return ToolResult.failure(f"you have no tool '{shorten(call.name, 80)}'. Use: {', '.join(self._granted)}.")
        tool, usual = self._granted[call.name]
        try:
            result = await tool.call(usual if context is None else context, call.arguments)
            if isinstance(result, ToolResult):
                return result
            return ToolResult.success(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))
        except SquadError as error:
            return ToolResult.failure(str(error))
        except Exception as error:
            log.exception("The tool %s crashed", tool.name)
            return ToolResult.failure(f"{tool.name} crashed with {type(error).__name__}: {error}")


def _fit(text: str) -> str:
    if len(text) <= TOOL_OUTPUT_CHARACTERS:
        return text
    note = f"\n[Cut: the output has {len(text)} characters. Ask for a smaller part to see the rest.]"
    return text[: TOOL_OUTPUT_CHARACTERS - len(note)] + note
