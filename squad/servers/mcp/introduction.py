"""What the MCP server and a host tell each other of themselves. It is plain JSON, and needs none of the SDK."""

from typing import Any

from squad.client.async_client import AsyncSquad
from squad.core.tool import Effect
from squad.core.version import __version__
from squad.tools.table import SHARED_TOOLS

SERVER_INFO = {"name": "squad", "version": __version__}
META = "io.modelcontextprotocol/"


def instructions(squad: AsyncSquad) -> str:
    return (
        f"squad runs subagents in the background, in {squad.cwd}. Start each with start_subagent; list_agent_presets "
        "shows the kinds. Their results are not pushed to you: call wait_subagents, and again while its `running` is "
        f"above 0. They go on if this server stops. This is conversation {squad.conversation}."
    )


def listed_tools(squad: AsyncSquad) -> list[dict[str, Any]]:
    return [_described(schema["function"]) for schema in squad.tools().schemas]


def host_name(message: object) -> str:
    """A host gives it once, to `initialize`, or from protocol version 2026-07-28 with every request."""
    name = at(message, "params", "clientInfo", "name") or at(message, "params", "_meta", f"{META}clientInfo", "name")
    return name[:100].encode(errors="replace").decode() if isinstance(name, str) else ""


def at(message: object, *path: str) -> Any:
    """What is at that path in JSON that nothing has checked yet, or None."""
    for key in path:
        message = message.get(key) if isinstance(message, dict) else None
    return message


def _described(function: dict[str, Any]) -> dict[str, Any]:
    tool, parameters = SHARED_TOOLS.get(function["name"]), function["parameters"]
    for name in parameters["properties"].keys() - parameters.get("required", ()):
        parameters["properties"][name] = _or_null(parameters["properties"][name])
    return {
        "name": function["name"],
        "description": function["description"],
        "inputSchema": parameters,
        "annotations": {"readOnlyHint": tool is not None and tool.effect is Effect.READ},
    }


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A host in strict mode makes every argument required. Null then lets its model leave one out."""
    about = {"description": schema.pop("description")} if "description" in schema else {}
    if "const" in schema:
        schema["enum"] = [schema.pop("const")]
    # Hosts garble a list of types, or null in an enum, on the way to Gemini.
    return {"anyOf": [schema, {"type": "null"}], **about}
