"""The worker's `mcpServers` file."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator
from pydantic.alias_generators import to_camel

from squad.catalog.tool_aliases import plain
from squad.core.errors import SettingsError
from squad.core.limits import COMMAND_SECONDS, shorten
from squad.core.tool import describe
from squad.core.tool_decorator import LONGEST_SECONDS

_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_SERVER_NAME = re.compile(r"[^_]+(_[^_]+)*")


class ServerConfig(BaseModel):
    """Other programs' keys, such as `autoApprove`, are ignored."""

    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, frozen=True)

    type: str | None = None
    command: str | None = None
    args: list[str] = []
    env: dict[str, str] = {}
    cwd: Path = Path()
    url: str | None = None
    headers: dict[str, str] = {}
    timeout: float = Field(COMMAND_SECONDS, gt=0, le=LONGEST_SECONDS)
    start_timeout: float = Field(30, gt=0, le=LONGEST_SECONDS)
    safe_to_repeat: StrictBool | list[str] = False
    trust_hints: StrictBool = False
    disabled_tools: list[str] = []

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and urlsplit(self.url).scheme not in ("http", "https"):
            raise ValueError("the url must begin with http:// or https://")
        if self.type == "sse":
            raise ValueError("squad does not speak the old SSE transport, so give a streamable HTTP url")
        return self


def read_servers(path: Path, variables: Mapping[str, str]) -> dict[str, ServerConfig]:
    """By the name that presets use. `variables` are all that `${NAME}` may stand for."""
    servers: dict[str, ServerConfig] = {}
    for key, entry in _entries(path).items():
        if isinstance(entry, dict) and entry.get("disabled"):
            continue
        name, place = plain(key), f"The server {shorten(key, 60)!r} in {path}"
        if not _SERVER_NAME.fullmatch(name):
            raise SettingsError(f"{place} needs another name: letters and digits, with single - or _ between them.")
        if name.lower() in map(str.lower, servers):
            raise SettingsError(f"{place} would be mcp__{name}, as another is. Rename one.")
        try:
            servers[name] = ServerConfig.model_validate(_expand(entry, variables))
        except ValidationError as error:
            raise SettingsError(f"{place} is not valid ({describe(error)}). Correct or disable it.") from None
        except KeyError as error:
            remedy = "Set it, and list it in SQUAD_TOOL_ENV. Provider keys are never passed."
            raise SettingsError(f"{place} needs the variable {error.args[0]}. {remedy}") from None
    return servers


def _entries(path: Path) -> dict[str, Any]:
    try:
        document = json.loads(path.read_bytes(), object_pairs_hook=_without_repeats)
    except OSError as error:
        raise SettingsError(f"Cannot read {path} ({error.strerror}). Correct the path of the MCP config.") from None
    except (ValueError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid JSON ({error}). Correct it.") from None
    entries = document.get("mcpServers") if isinstance(document, dict) else None
    if not isinstance(entries, dict):
        raise SettingsError(f'{path} lists no servers. Write it as {{"mcpServers": {{"NAME": {{...}}}}}}.')
    return entries


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1:
            raise ValueError(f"{shorten(key, 60)!r} is given twice")
    return dict(pairs)


def _expand(value: Any, variables: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _expand(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_expand(item, variables) for item in value]
    if isinstance(value, str):
        return _VARIABLE.sub(lambda m: variables[m[1]] if m[2] is None else variables.get(m[1]) or m[2], value)
    return value
