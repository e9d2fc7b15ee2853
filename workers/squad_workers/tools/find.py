"""list_files and search."""

import asyncio

from pydantic import Field

from squad.core import limits
from squad.core.tool import Arguments, Effect, ToolError, tool
from squad_workers.sandbox.workbench import Workbench
from squad_workers.tools import scan
from squad_workers.tools.paths import PathText, explained, locate
from squad_workers.tools.programs import ask

SCAN_SECONDS = 20.0
GRACE_SECONDS = 5
GLOB = "A glob. Without a slash it matches at any depth: *.py, *.{ts,tsx}, src/**/test_*.py, !*.md."


class ListArguments(Arguments):
    pattern: str | None = Field(None, max_length=1000, description=GLOB)
    path: PathText | None = None


class SearchArguments(Arguments):
    pattern: str = Field(min_length=1, max_length=10_000, description="A Python regex. (?i) first ignores case.")
    path: PathText | None = None
    glob: str | None = Field(None, max_length=1000, description=GLOB)


@tool(Effect.READ)
async def list_files(bench: Workbench, arguments: ListArguments) -> str:
    """List the text files in the workspace, or under path, at every depth. Files in .gitignore are left out."""
    return await run_scan(bench, arguments.path or ".", arguments.pattern, None)


@tool(Effect.READ)
async def search(bench: Workbench, arguments: SearchArguments) -> str:
    """Find the lines that match a regular expression in the workspace, or in the file or folder at path. Returns
    file:line:text. Binary files and files in .gitignore are left out."""
    return await run_scan(bench, arguments.path or ".", arguments.glob, arguments.pattern)


def locate_start(bench: Workbench, path: str) -> str:
    with explained(path):
        start = locate(bench, path)
        start.stat()
    if not (start.is_dir() or start.is_file()):
        raise ToolError(f"{path!r} is a pipe, socket or device, not a file or folder.")
    return str(start)


async def run_scan(bench: Workbench, path: str, glob: str | None, regex: str | None) -> str:
    start, hidden = await asyncio.to_thread(locate_start, bench, path), list(map(str, bench.hidden))
    request = scan.Request(str(bench.root), start, glob, regex, limits.TOOL_OUTPUT_CHARACTERS, SCAN_SECONDS, hidden)
    try:
        status, output = await ask(scan.__file__, request, SCAN_SECONDS + GRACE_SECONDS)
    except TimeoutError:
        raise ToolError(f"Stopped after {SCAN_SECONDS:g} s. Use a simpler pattern or a narrower path.") from None
    except OSError as error:
        raise ToolError(f"The scan did not start: {error.strerror}. Try again.") from None
    if status != 0:
        raise ToolError(output or f"The scan failed with status {status}. Use a simpler pattern or a narrower path.")
    return output
