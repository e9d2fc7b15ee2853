"""The coding tools, and fetch_url."""

from collections.abc import Mapping
from types import MappingProxyType

from squad.core.tool import Tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools.commands import check_command, run_command, run_shell
from squad_workers.tools.edit import edit_file, write_file
from squad_workers.tools.fetch import fetch_url
from squad_workers.tools.find import list_files, search
from squad_workers.tools.git import read_git
from squad_workers.tools.read import read_file

CODING_TOOLS: Mapping[str, Tool[Workbench]] = MappingProxyType(
    {
        tool.name: tool
        for tool in (read_file, list_files, search, read_git, write_file, edit_file, run_command, fetch_url)
    }
)

COMPANIONS: Mapping[str, tuple[Tool[Workbench], ...]] = MappingProxyType({run_command.name: (check_command,)})
"""Tools that come with another, so that no preset has to name them."""

__all__ = ["CODING_TOOLS", "COMPANIONS", "run_shell"]
