"""Runs one of the tools' own programs. In a process of its own, no pattern or page can hold the worker's GIL."""

import asyncio
import json
import os
import sys
from contextlib import suppress
from functools import lru_cache
from pathlib import Path


@lru_cache(maxsize=1)
def slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """A thousand turns must not mean a thousand processes."""
    return asyncio.Semaphore(2 * (os.cpu_count() or 1))


async def ask(program: str | Path, request: object, seconds: float) -> tuple[int, str]:
    """Its exit status and output, given `request` as JSON."""
    pipe = asyncio.subprocess.PIPE
    async with slots(asyncio.get_running_loop()):
        process = await asyncio.create_subprocess_exec(
            sys.executable, "-P", "-Wignore", program, stdin=pipe, stdout=pipe, start_new_session=True
        )
        try:
            async with asyncio.timeout(seconds):
                output, _ = await process.communicate(json.dumps(request).encode())
        except BaseException:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
            raise
        return await process.wait(), output.decode()
