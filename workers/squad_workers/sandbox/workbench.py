"""What the coding tools are handed."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from squad.config.fetch_rules import Exemption
from squad_workers.processes import CommandRunner
from squad_workers.processes.background import Background
from squad_workers.processes.resources import Limits
from squad_workers.sandbox.loopback import Loopback
from squad_workers.sandbox.proxy import ProxyRules
from squad_workers.sandbox.temp_folder import TempFolder


def unconfined(argv: list[str]) -> list[str]:
    return argv


@dataclass(frozen=True)
class Workbench:
    root: Path
    runner: CommandRunner
    guard: Callable[[], None]
    """Raises if this worker has lost its lease. Called on the loop and in threads, so it must be quick."""
    environment: Mapping[str, str]
    confine: Callable[..., list[str]] = unconfined
    """Wraps a command line in the sandbox, given `proxy_port` too if there is one. It blocks: call it in a thread."""
    backend: str | None = None
    """The sandbox's name."""
    hidden: Sequence[Path] = ()
    """What the sandbox hides inside `root`. The file tools keep out of it too."""
    fetch_exemptions: Sequence[Exemption] | None = ()
    """None if the session may not use the network at all."""
    temp: TempFolder | None = None
    background: Background = field(default_factory=Background)
    loopback: Loopback | None = None
    """None if commands are on the worker's network."""
    approved_hosts: tuple[str, ...] = ()
    """Each a host or host:port that a person has let this one command reach."""
    proxy_rules: ProxyRules | None = None
    """None if commands have the whole network, or may be given none of it."""
    limits: Limits = field(default_factory=Limits)
    seen: dict[str, str] = field(default_factory=dict)
    """The version of each file that the agent last read or wrote, by its path. The journal stores it."""

    def __post_init__(self) -> None:
        # Resolved once, so that swapping the folder for a symlink does not move the workspace.
        object.__setattr__(self, "root", Path(os.path.realpath(self.root)))

    def in_temp(self, path: str) -> Path | None:
        """The real file, if the path names one in the session's own temp folder and not in the workspace."""
        named = Path(os.path.normpath(path))
        return self.temp.find(named) if self.temp and not named.is_relative_to(self.root) else None

    async def aclose(self) -> None:
        try:
            await self.background.stop_all()
        finally:
            if self.loopback:
                self.loopback.close()
