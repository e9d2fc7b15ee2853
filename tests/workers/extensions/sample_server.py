"""A user's MCP server: over stdio, or on the loopback port given."""

import os
import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

server = MCPServer("sample")


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool(annotations=ToolAnnotations(idempotent_hint=True))
def refuse() -> str:
    raise ToolError("No such ticket.")


@server.tool()
def crash() -> str:
    os._exit(9)


@server.tool()
def hang() -> str:
    Path("hang.pids").write_text(str(os.getpid()))
    time.sleep(300)
    return "late"


def answering(text):
    return lambda: text


for name in ("a.b", "a_b", "long" * 20 + "1", "long" * 20 + "2"):
    server.tool(name=name)(answering(name))

if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    print("A banner, which is no JSON", flush=True)
    server.run()
