"""What `squad worker --tools` loads."""

import squad
from benchmarks import workload


@squad.tool(safe_to_repeat=True)
async def lookup(q: str) -> str:
    """Look up."""
    return workload.RESULT + q
