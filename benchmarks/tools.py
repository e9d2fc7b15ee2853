"""What `squad worker --tools` loads."""

import argparse
import inspect

import squad
from benchmarks import workload

_SOURCE_CODE = inspect.getsource(argparse)[: workload.PAGE_BYTES]


@squad.tool(safe_to_repeat=True)
async def lookup(q: str) -> str:
    """Look up."""
    return workload.RESULT + q


@squad.tool(safe_to_repeat=True)
async def page(q: str) -> str:
    """Read a page."""
    return workload.RESULT + q + _SOURCE_CODE
