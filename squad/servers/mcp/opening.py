"""Answers a host on stdio until it has the list of tools, which it waits for before its user can begin.

The SDK takes longer to import than all of squad. So it is loaded afterwards, and uses this as its two files.
It is then shown the handshake, and its own answer to that is dropped.
"""

import json
import os
from collections import deque
from typing import Any

from squad.client.async_client import AsyncSquad
from squad.servers.mcp.introduction import META, SERVER_INFO, at, host_name, instructions, listed_tools

# A request in any other version, or in any unusual form, is left to the SDK.
HANDSHAKE_VERSIONS = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
ENVELOPE_VERSION = "2026-07-28"
_REPLAY_ID = "squad-replays-initialize"


class Opening:
    def __init__(self) -> None:
        """Takes standard input and output for the protocol, so that no child reads it and no stray output spoils it."""
        self._input = os.fdopen(os.dup(0), encoding="utf-8", errors="replace")
        self._output = os.fdopen(os.dup(1), "w", encoding="utf-8")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        self._for_the_sdk: deque[str] = deque()
        self._unanswered: str | None = None
        self._is_replaying = False

    def host_name(self) -> str:
        """Waits for the host's first request. A host may ping before that."""
        while at(message := self._peek(), "method") == "ping" and _is_request(message) and not at(message, "params"):
            self._reply(message, {})
        return host_name(message)

    def answer(self, squad: AsyncSquad) -> None:
        """Returns once the tools are listed, or at a message that only the SDK can answer."""
        about = {"capabilities": {"tools": {"listChanged": False}}, "instructions": instructions(squad)}
        stamp = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}
        enveloped = stamp | {"_meta": {f"{META}serverInfo": SERVER_INFO}}
        while True:
            message = self._peek()
            method, is_new = at(message, "method"), not self._is_replaying
            if is_new and method == "initialize" and _is_handshake(message):
                version = message["params"]["protocolVersion"]
                self._reply(message, about | {"protocolVersion": version, "serverInfo": SERVER_INFO})
                self._for_the_sdk.append(json.dumps(message | {"id": _REPLAY_ID}))
                self._is_replaying = True
            elif not is_new and method == "notifications/initialized":
                self._pass_on()
            elif not is_new and method == "tools/list" and _is_request(message) and not _has_envelope(message):
                return self._reply(message, {"tools": listed_tools(squad)})
            elif is_new and method == "server/discover" and _has_envelope(message):
                self._reply(message, about | enveloped | {"supportedVersions": [ENVELOPE_VERSION]})
            elif is_new and method == "tools/list" and _has_envelope(message):
                return self._reply(message, enveloped | {"tools": listed_tools(squad)})
            else:
                return self._pass_on()

    def readline(self) -> str:
        return self._for_the_sdk.popleft() if self._for_the_sdk else self._input.readline()

    def write(self, line: str) -> None:
        if self._is_replaying and json.loads(line).get("id") == _REPLAY_ID:
            self._is_replaying = False
        else:
            self._output.write(line)

    def flush(self) -> None:
        self._output.flush()

    def _peek(self) -> Any:
        if self._unanswered is None:
            self._unanswered = self._input.readline()
        try:
            return json.loads(self._unanswered)
        except (ValueError, RecursionError):
            return None

    def _pass_on(self) -> None:
        self._for_the_sdk.append(self._unanswered or "")
        self._unanswered = None

    def _reply(self, request: dict[str, Any], result: dict[str, Any]) -> None:
        self._unanswered = None
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), file=self._output, flush=True)


def _is_request(message: object) -> bool:
    return at(message, "jsonrpc") == "2.0" and type(at(message, "id")) in (int, str)


def _is_handshake(message: object) -> bool:
    params = at(message, "params")
    return (
        _is_request(message)
        and at(params, "protocolVersion") in HANDSHAKE_VERSIONS
        and isinstance(at(params, "capabilities"), dict)
        and all(isinstance(at(params, "clientInfo", key), str) for key in ("name", "version"))
    )


def _has_envelope(message: object) -> bool:
    meta = at(message, "params", "_meta")
    return (
        _is_request(message)
        and at(meta, f"{META}protocolVersion") == ENVELOPE_VERSION
        and isinstance(at(meta, f"{META}clientCapabilities"), dict)
    )
