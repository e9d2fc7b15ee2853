"""What the coding tools are handed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from squad_workers.processes import CommandRunner


def unconfined(argv: list[str]) -> list[str]:
    return argv


@dataclass(frozen=True)
class Workbench:
    root: Path
    runner: CommandRunner
    guard: Callable[[], None]
    """Raises if this worker has lost its lease. Called on the loop and in threads, so it must be quick."""
    environment: Mapping[str, str]
    confine: Callable[[list[str]], list[str]] = unconfined
