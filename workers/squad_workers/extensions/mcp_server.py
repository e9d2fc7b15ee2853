"""One configured MCP server's tools. It starts when a session first needs it, and again after each failure."""

import asyncio
import hashlib
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

from mcp import types

from squad.catalog.tool_aliases import plain
from squad.core.errors import SquadError
from squad.core.tool import Effect, ToolError, ToolResult
from squad_workers.extensions.mcp_config import ServerConfig
from squad_workers.extensions.mcp_connection import Connection, explain
from squad_workers.extensions.mcp_results import as_result
from squad_workers.extensions.mcp_schemas import portable
from squad_workers.extensions.own_tool import UNKNOWN_EFFECTS, OwnTool, own_tool
from squad_workers.leases import Holding
from squad_workers.processes import CommandRunner

_NAME_CHARACTERS = 64


class Server:
    def __init__(self, name: str, config: ServerConfig, directory: Path, runner: CommandRunner) -> None:
        self._name, self._config = name, config
        self._connect = partial(Connection, name, config, directory, runner)
        self._connection: Connection | None = None
        self._listed_by: Connection | None = None
        self._tools: list[tuple[str, OwnTool]] = []

    async def tools(self) -> list[tuple[str, OwnTool]]:
        """Each with its name in presets. Once they are known, a server that is down fails only the calls to it."""
        if not self._listed_by:
            await self._connected()
        return self._tools

    async def _connected(self) -> Connection:
        if not (self._connection and self._connection.is_usable):
            self._connection = self._connect()
        connection = self._connection
        if not await connection.started():
            raise SquadError(f"The MCP server {self._name} did not start: {connection.problem}.")
        if self._listed_by is not connection:
            self._listed_by, self._tools = connection, self._offer(connection.tools)
        return connection

    def _offer(self, listed: list[types.Tool]) -> list[tuple[str, OwnTool]]:
        tools = {
            tool.name: tool for tool in listed if tool.name not in self._config.disabled_tools and _is_callable(tool)
        }
        spellings = Counter(map(plain, tools))
        return [self._tool(tool, is_ambiguous=spellings[plain(name)] > 1) for name, tool in tools.items()]

    def _tool(self, tool: types.Tool, *, is_ambiguous: bool) -> tuple[str, OwnTool]:
        name = whole_name = f"mcp__{self._name}__{plain(tool.name)}"
        if len(name) > _NAME_CHARACTERS or (is_ambiguous and plain(tool.name) != tool.name):
            digest = hashlib.sha256(ascii((self._name, tool.name)).encode()).hexdigest()[:8]
            # Both ends stay, as a long server name would otherwise leave nothing of the tool's.
            name = f"{name[:20]}{name[20:][-35:]}_{digest}"
        parameters, rules, real_names = portable(tool.input_schema)
        description = f"{tool.description or tool.name} {rules}".strip()
        run = partial(self._run, tool.name, real_names)
        return whole_name.lower(), own_tool(name, description, parameters, self._effect(tool), run)

    def _effect(self, tool: types.Tool) -> Effect:
        safe, hints = self._config.safe_to_repeat, tool.annotations if self._config.trust_hints else None
        if hints and hints.read_only_hint:
            return Effect.READ
        is_safe = safe if isinstance(safe, bool) else tool.name in safe
        return Effect.IDEMPOTENT if is_safe or (hints and hints.idempotent_hint) else Effect.ONCE

    async def _run(
        self, tool: str, real_names: dict[str, str], holding: Holding, arguments: dict[str, Any]
    ) -> ToolResult:
        arguments = {real_names.get(name, name): value for name, value in arguments.items()}
        connection = await self._connected()
        holding.guard()
        try:
            result = await connection.call(tool, arguments)
        except Exception as error:
            problem = connection.problem or explain(error, self._config.timeout)
            raise ToolError(f"The call to the MCP server {self._name} failed: {problem}. {UNKNOWN_EFFECTS}") from None
        return await asyncio.to_thread(as_result, tool, result)


def _is_callable(tool: types.Tool) -> bool:
    """squad makes plain calls, which a tool that must run as an MCP task refuses."""
    return not (tool.execution and tool.execution.task_support == "required")
