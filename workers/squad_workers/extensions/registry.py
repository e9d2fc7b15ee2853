"""All of a worker's own tools, and the choice among them for one session."""

import asyncio
import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from squad.catalog.tool_aliases import plain
from squad.config.toolchain import is_toolchain_variable
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SquadError
from squad.core.limits import shorten
from squad_workers.extensions.child import Program
from squad_workers.extensions.functions import Hosts, Manifest, host_program, read_manifests
from squad_workers.extensions.mcp_config import ServerConfig, read_servers
from squad_workers.extensions.own_tool import OwnTool
from squad_workers.processes import CommandRunner
from squad_workers.processes.environment import is_worker_secret

if TYPE_CHECKING:
    from squad_workers.extensions.mcp_server import Server


class Configured(NamedTuple):
    directory: Path
    host: Program
    most_hosts: int
    functions: list[Manifest]
    servers: dict[str, ServerConfig]


def read_configured(settings: WorkerSettings) -> Configured:
    """Raises SettingsError if the operator has something to correct."""
    directory = settings.tools_directory.expanduser().absolute()
    variables = {
        name: os.environ[name] for name in os.environ if is_toolchain_variable(name) or name in settings.tool_env
    }
    host, servers = host_program(settings.tools, directory, variables), {}
    if settings.mcp_config:
        harmless = {name: value for name, value in variables.items() if not is_worker_secret(name)}
        servers = read_servers(directory / settings.mcp_config.expanduser(), harmless)
    return Configured(directory, host, settings.tool_processes, read_manifests(host) if settings.tools else [], servers)


@cache
def configured() -> Configured:
    """Read once, whether `squad worker` or plain Celery asks first."""
    return read_configured(WorkerSettings.load())


class Selection(NamedTuple):
    tools: Sequence[OwnTool] = ()
    warning: str | None = None


class Extensions:
    def __init__(self, configured: Configured, runner: CommandRunner) -> None:
        hosts = Hosts(configured.host, runner, configured.most_hosts)
        self._functions = {manifest["name"].lower(): hosts.tool(manifest) for manifest in configured.functions}
        self._servers: dict[str, Server] = {}
        for name, config in configured.servers.items():
            from squad_workers.extensions import mcp_server  # The SDK is slow to import, and most workers do without.

            self._servers[f"mcp__{name.lower()}"] = mcp_server.Server(name, config, configured.directory, runner)

    async def select(self, names: Sequence[str]) -> Selection:
        if not names:
            return Selection()
        offered = [*self._functions.items()]
        wanted = {_server_of(_key(name)) for name in names}
        listings = await asyncio.gather(*(_list(server) for key, server in self._servers.items() if key in wanted))
        offered += [pair for pairs, _ in listings for pair in pairs]
        found = {name: [tool for key, tool in offered if _key(name) in (key, _server_of(key))] for name in names}
        tools = {tool.name: tool for tools in found.values() for tool in tools}
        if not (missing := ", ".join(name for name in names if not found[name])):
            return Selection([*tools.values()])
        reasons = [problem for _, problem in listings if problem] or ["See the worker's --tools and --mcp-config."]
        warning = f"The worker does not have {shorten(missing, 500)}, so the session goes without. {' '.join(reasons)}"
        return Selection([*tools.values()], warning)


async def _list(server: "Server") -> tuple[list[tuple[str, OwnTool]], str | None]:
    try:
        return await server.tools(), None
    except SquadError as error:
        return [], str(error)


def _key(name: str) -> str:
    # A wildcard grants nothing, and must not turn into some tool's name.
    return name if "*" in name else plain(name).lower()


def _server_of(key: str) -> str | None:
    return "__".join(key.split("__")[:2]) if key.startswith("mcp__") else None
