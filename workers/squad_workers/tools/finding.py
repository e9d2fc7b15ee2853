"""list_files and search. Each runs in a process of its own, where no pattern can hold the worker's GIL."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pydantic import Field

from squad import limits
from squad.tools.base import Arguments, Effect, ToolError, tool
from squad_workers.tools import scan
from squad_workers.tools.paths import PathText, explained, locate
from squad_workers.tools.workbench import Workbench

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
    return await run_scan(bench.root, arguments.path or ".", arguments.pattern, None)


@tool(Effect.READ)
async def search(bench: Workbench, arguments: SearchArguments) -> str:
    """Find the lines that match a regular expression in the workspace, or in the file or folder at path. Returns
    file:line:text. Binary files and files in .gitignore are left out."""
    return await run_scan(bench.root, arguments.path or ".", arguments.glob, arguments.pattern)


@lru_cache(maxsize=1)
def scan_slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A thousand turns must not mean a thousand processes."""
    return asyncio.Semaphore(2 * (os.cpu_count() or 1))


def locate_start(root: Path, path: str) -> tuple[str, str]:
    with explained(path):
        start = locate(root, path)
        start.stat()
    if not (start.is_dir() or start.is_file()):
        raise ToolError(f"{path!r} is a pipe, socket or device, not a file or folder.")
    return os.path.realpath(root), str(start)


async def run_scan(root: Path, path: str, glob: str | None, regex: str | None) -> str:
    real_root, start = await asyncio.to_thread(locate_start, root, path)
    request = scan.Request(real_root, start, glob, regex, limits.TOOL_OUTPUT_CHARACTERS, SCAN_SECONDS)
    async with scan_slots(asyncio.get_running_loop()):
        try:
            status, output = await ask(request)
        except TimeoutError:
            raise ToolError(f"Stopped after {SCAN_SECONDS:g} s. Use a simpler pattern or a narrower path.") from None
        except OSError as error:
            raise ToolError(f"The scan did not start: {error.strerror}. Try again.") from None
    if status != 0:
        raise ToolError(output or f"The scan failed with status {status}. Use a simpler pattern or a narrower path.")
    return output


async def ask(request: scan.Request) -> tuple[int, str]:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-Wignore", scan.__file__, stdin=pipe, stdout=pipe, start_new_session=True
    )
    try:
        async with asyncio.timeout(request.seconds + GRACE_SECONDS):
            output, _ = await process.communicate(json.dumps(request).encode())
    except BaseException:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
        raise
    return await process.wait(), output.decode()
