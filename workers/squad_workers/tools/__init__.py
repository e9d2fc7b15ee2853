"""The coding tools, and fetch_url."""

from collections.abc import Mapping
from types import MappingProxyType

from squad.tools.base import Tool
from squad_workers.tools.commands import command_environment, run_command, run_shell
from squad_workers.tools.editing import edit_file, write_file
from squad_workers.tools.fetching import fetch_url
from squad_workers.tools.finding import list_files, search
from squad_workers.tools.reading import read_file
from squad_workers.tools.workbench import Workbench

CODING_TOOLS: Mapping[str, Tool[Workbench]] = MappingProxyType(
    {tool.name: tool for tool in (read_file, list_files, search, write_file, edit_file, run_command, fetch_url)}
)

__all__ = ["CODING_TOOLS", "Workbench", "command_environment", "run_shell"]
