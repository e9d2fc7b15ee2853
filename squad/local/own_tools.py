"""What makes a local worker find the caller's own tools, and makes an edit to them start a new worker."""

import hashlib
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from squad.config.worker_settings import WorkerSettings


def own_tools_environment(settings: WorkerSettings) -> dict[str, str]:
    if not settings.tools and not settings.mcp_config:
        return {}
    directory, stamp = settings.tools_directory.expanduser().absolute(), hashlib.sha256()
    files = [file for module in settings.tools for file in _sources(module, directory)]
    if settings.mcp_config:
        files.append(directory / settings.mcp_config.expanduser())
    for file in files:
        with suppress(OSError):  # The worker says what is missing.
            stamp.update(hashlib.sha256(file.read_bytes()).digest())
    return {"SQUAD_TOOLS_DIRECTORY": str(directory), "SQUAD_TOOLS_STAMP": stamp.hexdigest()}


def _sources(module: str, directory: Path) -> Iterator[Path]:
    """Found without importing, which would run the user's code in the caller."""
    if module.endswith(".py"):
        yield directory / Path(module).expanduser()
    elif all(part.isidentifier() for part in module.split(".")):
        for folder in (str(directory), *sys.path):
            place = Path(folder, *module.split("."))
            if (place / "__init__.py").is_file():
                yield from sorted(place.rglob("*.py"))
                return
            if place.with_suffix(".py").is_file():
                yield place.with_suffix(".py")
                return
