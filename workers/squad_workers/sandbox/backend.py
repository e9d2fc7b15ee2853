"""What a way of confining commands is asked, and what it must answer."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from squad_workers.sandbox.loopback import Loopback

# These name folders to write in. Without them, programs use the private home and temp folder.
UNSET = [
    "TMP",
    "TEMP",
    "XDG_CACHE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_STATE_HOME",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "DENO_DIR",
    "GOCACHE",
    "CARGO_TARGET_DIR",
    "GRADLE_USER_HOME",
]


class Access(NamedTuple):
    """Its paths are real ones."""

    directory: Path
    readable: Sequence[Path] = ()
    writable: bool = False
    network: bool = False
    proxy_port: int | None = None
    """Without the network, the one port that the command may connect to."""


class Backend(Protocol):
    """`scratch` is the session's folder on this worker, which holds `home` and `tmp`."""

    def temp(self, access: Access, scratch: Path) -> Path:
        """Where commands see their private temp folder."""

    def loopback(self) -> Loopback | None:
        """A network for a turn's commands to share, if this back end can make one."""

    def confine(self, access: Access, scratch: Path, argv: list[str], entry: Sequence[str] = ()) -> list[str]:
        """`entry` leads into a network that the command shares with others, in place of one of its own."""
