"""What an agent is told of its surroundings: the date, the system, its sandbox and git."""

import asyncio
import os
import platform
from datetime import date
from functools import cache
from pathlib import Path

from cachetools import TTLCache

from squad.core import tool_names
from squad.core.errors import SquadError
from squad.core.limits import shorten
from squad.core.spec import SessionSpec
from squad_workers.sandbox.workbench import Workbench, unconfined
from squad_workers.tools import CODING_TOOLS

_STATUS_LINES = 20
_GIT_SECONDS = 5
# A fan-out starts hundreds of sessions a second in one directory. They share one look at it.
_statuses: TTLCache[Path, asyncio.Task[str]] = TTLCache(256, ttl=1)


def standing_facts(bench: Workbench, spec: SessionSpec, *, has_network: bool, may_ask_for_hosts: bool) -> str:
    """What the agent's own work does not change."""
    lines = [f"Date: {date.today():%A, %Y-%m-%d}", f"System: {_system()}"]
    if "run_command" in spec.tools:
        lines.append(f"Sandbox: {_sandbox(bench, spec, has_network)}")
        if may_ask_for_hosts and bench.proxy_rules:
            lines.append("A person can let a command reach more: name the hosts in run_command's `hosts`.")
    if check := spec.run.check:
        lines.append(f"Check: your final answer is accepted only if `{check}` then passes on your files.")
    if check and spec.run.protect:
        lines.append(f"The check fails if you change, add or delete a file that matches: {' '.join(spec.run.protect)}")
    return "\n".join(lines)


async def git_state(bench: Workbench) -> str:
    if not any(os.path.lexists(folder / ".git") for folder in (bench.root, *bench.root.parents)):
        return "Git: this is not a repository."
    if (status := _statuses.get(bench.root)) is None:
        status = _statuses[bench.root] = asyncio.create_task(_status(bench))
    return await asyncio.shield(status)


async def _status(bench: Workbench) -> str:
    try:
        async with asyncio.timeout(_GIT_SECONDS):
            output = str(await CODING_TOOLS["read_git"].call(bench, {"command": "status"}))
    except (SquadError, TimeoutError):
        return "Git: its state could not be read."
    branch, *changes = (shorten(line, 200) if len(line) > 200 else line for line in output.split("\n"))
    state = "with these uncommitted changes:" if changes else "with no uncommitted changes."
    more = ["… and more."] if len(changes) > _STATUS_LINES else []
    heading = f"Git, when this was written: branch {branch.removeprefix('## ')}, {state}"
    return "\n".join([heading, *changes[:_STATUS_LINES], *more])


@cache
def _system() -> str:
    try:
        name = f"Linux, {platform.freedesktop_os_release()['PRETTY_NAME']}"
    except OSError:
        name = f"macOS {platform.mac_ver()[0]}" if platform.system() == "Darwin" else platform.system()
    return f"{name}, {platform.machine()}"


def _sandbox(bench: Workbench, spec: SessionSpec, has_network: bool) -> str:
    if bench.confine is unconfined:
        return "none. Commands act on the real machine, so keep them to the workspace."
    writes = "Commands can write in the workspace, /tmp and a private home"
    if not any(name in spec.tools for name in tool_names.WRITE):
        writes = "No change to the workspace outlasts its command. Keep files in /tmp or your private home"
    network = "They have the network." if has_network else "They have no network, so they cannot download packages."
    if bench.proxy_rules and (hosts := bench.proxy_rules.hosts):
        network = f"Through the proxy in $HTTPS_PROXY, they reach only these hosts: {', '.join(map(str, hosts))}."
    if bench.backend == "Landlock":
        place = "the workspace, " if any(name in spec.tools for name in tool_names.WRITE) else ""
        ports = "" if has_network else " They cannot open a port on localhost or connect to one."
        return (
            f"Commands can write only in {place}$TMPDIR and a private home, and not in /tmp. The rest of the machine "
            f"is read-only or refused. Leave git's config and hooks alone. {network}{ports}"
        )
    return f"{writes}. The rest of the machine, and git's config and hooks, are read-only or hidden. {network}"
