"""list_files and search."""

import asyncio

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import scan
from squad_workers.tools.near_miss import check_exists
from squad_workers.tools.paths import PathText, explained, locate
from squad_workers.tools.programs import ask

SCAN_SECONDS = 20.0
GRACE_SECONDS = 5
GLOB = "A glob. Without a slash it matches at any depth: *.py, *.{ts,tsx}, src/**/test_*.py, !*.md."


class ListArguments(Arguments):
    pattern: str | None = Field(None, max_length=1000, description=GLOB)
    path: PathText | None = None
    depth: int | None = Field(None, ge=1, description="How many levels to list. 1 is like ls; all by default.")


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=10_000, description="A Python regex. (?i) first ignores case.")
    path: PathText | None = None
    glob: str | None = Field(None, max_length=1000, description=GLOB)
    context: int | None = Field(None, ge=0, le=100, description="Lines to show before and after each match.")
    names_only: bool | None = Field(None, description="List only the files that have a match.")


@tool(Effect.READ)
async def list_files(bench: Workbench, arguments: ListArguments) -> str:
    """List the files and folders in the workspace, or under path. A folder ends in a slash. What git ignores is left
    out, unless path names it."""
    return await run_scan(bench, arguments.path or ".", scan.Query(arguments.pattern, depth=arguments.depth))


@tool(Effect.READ)
async def search(bench: Workbench, arguments: SearchArguments) -> str:
    """Find the lines that match a regular expression in the workspace, or in the file or folder at path. Returns
    file:line:text. Binary files and files in .gitignore are left out."""
    query = scan.Query(arguments.glob, arguments.pattern, arguments.context or 0, bool(arguments.names_only))
    return await run_scan(bench, arguments.path or ".", query)


def locate_start(bench: Workbench, path: str) -> str:
    with explained(path):
        start = locate(bench, path)
        check_exists(bench, start, path)
    if not (start.is_dir() or start.is_file()):
        raise ToolError(f"{path!r} is a pipe, socket or device, not a file or folder.")
    return str(start)


async def run_scan(bench: Workbench, path: str, query: scan.Query) -> str:
    start, hidden = await asyncio.to_thread(locate_start, bench, path), list(map(str, bench.hidden))
    request = scan.Request(str(bench.root), start, query, limits.TOOL_OUTPUT_CHARACTERS, SCAN_SECONDS, hidden)
    try:
        status, output = await ask(scan.__file__, request, SCAN_SECONDS + GRACE_SECONDS)
    except TimeoutError:
        raise ToolError(f"Stopped after {SCAN_SECONDS:g} s. Use a simpler pattern or a narrower path.") from None
    except OSError as error:
        raise ToolError(f"The scan did not start: {error.strerror}. Try again.") from None
    if status != 0:
        raise ToolError(output or f"The scan failed with status {status}. Use a simpler pattern or a narrower path.")
    return output
