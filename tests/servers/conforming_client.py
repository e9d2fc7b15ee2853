"""For MCP's conformance suite: a real worker's agent calls each tool of the server at a URL."""

import sys
import tempfile
from pathlib import Path

from squad.testing import call
from tests.harness import Fleet
from tests.workers.extensions.helpers import worker, write_preset, write_servers


def call_each(request):
    offered = [tool["function"] for tool in request.body["tools"] if tool["function"]["name"].startswith("mcp__")]
    if len(request.results) == len(offered):
        return "Done."
    tool = offered[len(request.results)]
    return call(tool["name"], **dict.fromkeys(tool["parameters"].get("required", ()), 1))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        write_servers(fleet.folder, suite={"url": sys.argv[1]})
        write_preset(fleet.workspace, "mcp__suite")
        worker(fleet, SQUAD_MCP_CONFIG="mcp.json")
        fleet.model.script = call_each
        sys.exit(fleet.squad().start("Go", preset="own").wait(60).error)
