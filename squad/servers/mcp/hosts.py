"""How tools' results are put to a host, so that its model gets all of each, once."""

import json
from dataclasses import dataclass
from typing import Any

from mcp import types


@dataclass(frozen=True)
class Host:
    takes_structure: bool = True
    """Otherwise its model would get each result twice, as text and as structured content."""
    most_bytes: int | None = None
    """It cuts a longer result, or puts it in a file."""
    cancels_when_done: bool = False
    """It cancels every call once it has the answer, so that a late cancellation does not mean a lost one."""

    def result(self, result: dict[str, Any]) -> types.CallToolResult:
        # get_subagent has an `error` too, among other fields. That one is the session's, not the call's.
        is_error = result.keys() == {"error"}
        content = types.TextContent(type="text", text=result["error"] if is_error else _json(result))
        structure = result if self.takes_structure else None
        return types.CallToolResult(content=[content], structured_content=structure, is_error=is_error)

    def sees_whole(self, result: dict[str, Any]) -> bool:
        # Cline measures the whole message as JSON, in which the text is escaped again.
        return self.most_bytes is None or len(_json(_json(result)).encode(errors="replace")) <= self.most_bytes


# Each has room left for what the host wraps a result in.
_BY_NAME = {
    "claude-code": Host(most_bytes=49_000),
    "cline": Host(takes_structure=False, most_bytes=7_700),
    "codex": Host(most_bytes=9_500),
    "gemini": Host(most_bytes=39_000),
    "opencode": Host(most_bytes=50_000, cancels_when_done=True),
}


def host_named(name: str) -> Host:
    return next((host for part, host in _BY_NAME.items() if part in name.lower()), Host())


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
