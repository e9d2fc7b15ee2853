"""What the coding tools are handed."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from squad.config.fetch_rules import Exemption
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
    """Wraps a command line in the sandbox. It looks at the disk, so it is called in a thread."""
    hidden: Sequence[Path] = ()
    """What the sandbox hides inside `root`. The file tools keep out of it too."""
    fetch_exemptions: Sequence[Exemption] | None = ()
    """None if the session may not use the network at all."""

    def __post_init__(self) -> None:
        # Resolved once, so that swapping the folder for a symlink does not move the workspace.
        object.__setattr__(self, "root", Path(os.path.realpath(self.root)))
