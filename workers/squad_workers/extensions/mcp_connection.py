"""One life of one MCP server: from its start to its crash or retirement."""

import asyncio
import logging
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from mcp import Client, MCPError, types
from mcp.client import MCPMessage, SendNext
from mcp.client.stdio import get_default_environment

from squad.core.limits import shorten
from squad_workers.extensions.child import Child, ChildGoneError, Program
from squad_workers.extensions.mcp_config import ServerConfig
from squad_workers.extensions.mcp_schemas import well_formed
from squad_workers.extensions.mcp_transports import over_http, over_stdio
from squad_workers.processes import CommandRunner

log = logging.getLogger(__name__)


class Connection:
    """It lives in a task of its own, so that neither one caller's cancel nor the SDK's failures reach the others."""

    def __init__(self, name: str, config: ServerConfig, directory: Path, runner: CommandRunner) -> None:
        self.tools: list[types.Tool] = []
        self.problem: str | None = None
        """Why it ended by itself."""
        self._name, self._config, self._directory, self._runner = name, config, directory, runner
        self._child: Child | None = None
        self._client: Client | None = None
        self._calls = 0
        self._is_retired = False
        self._settled, self._finished = asyncio.Event(), asyncio.Event()
        self._life = asyncio.create_task(self._live())

    @property
    def is_usable(self) -> bool:
        return not (self._is_retired or self.problem) and (self._child is None or self._child.is_alive)

    async def started(self) -> bool:
        await self._settled.wait()
        return self._client is not None

    async def call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        assert self._client
        self._calls += 1
        try:
            async with asyncio.timeout(self._config.timeout):
                return await self._client.call_tool(tool, arguments)
        except BaseException as error:
            # Only its end stops a call that it has not answered. Over HTTP, an error may mean a forgotten session.
            self._is_retired |= not (isinstance(error, MCPError) and self._child)
            raise
        finally:
            self._calls -= 1
            if self._is_retired and not self._calls:
                self._finished.set()
                if self._child:
                    await self._child.kill()

    async def _live(self) -> None:
        try:
            async with AsyncExitStack() as stack:
                await self._start(stack)
                self._settled.set()
                await self._finished.wait()
        except Exception as error:
            self._fail(error)
        finally:
            self._is_retired = True
            self._settled.set()

    async def _start(self, stack: AsyncExitStack) -> None:
        async with asyncio.timeout(self._config.start_timeout):
            client = Client(
                await self._transport(stack), cache=None, validate_tool_results=False, middleware=[_mend_listing]
            )
            await stack.enter_async_context(client)
            page = await client.list_tools()
            self.tools += page.tools
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                self.tools += page.tools
        self._client = client

    async def _transport(self, stack: AsyncExitStack) -> Any:
        config = self._config
        if not config.command:
            return over_http(config.url or "", config.headers)
        argv, directory = [config.command, *config.args], self._directory / config.cwd
        program = Program(f"mcp__{self._name}", argv, directory, get_default_environment() | config.env)
        self._child = await Child.start(program, self._runner)
        stack.push_async_callback(self._child.kill)
        return over_stdio(self._child, self._fail)

    def _fail(self, error: BaseException) -> None:
        if not (self.problem or self._finished.is_set()):
            self.problem = explain(error, self._config.start_timeout)
            log.warning("The MCP server %s failed: %s", self._name, self.problem)
        self._finished.set()


async def _mend_listing(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    result = await call_next(message)
    if message.method == "tools/list":
        for tool in result.get("tools", ()):
            tool["inputSchema"] = well_formed(tool.get("inputSchema"))
            tool.pop("outputSchema", None)  # Nothing reads it.
    return result


def explain(error: BaseException, timeout: float) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, TimeoutError):
        return f"it did not answer within {timeout:g} s"
    if isinstance(error, ChildGoneError):
        return f"its process {error}"
    # Other errors' texts may quote the address or a header.
    return shorten(error.message, 1000).rstrip(".") if isinstance(error, MCPError) else type(error).__name__
