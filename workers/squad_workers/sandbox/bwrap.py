"""The bubblewrap command line for one command."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from squad.config.bubblewrap import ISOLATION
from squad_workers.sandbox import mounts
from squad_workers.sandbox.backend import UNSET, Access
from squad_workers.sandbox.git_settings import GIT_SETTINGS, GitSettings
from squad_workers.sandbox.layer import Layer, Layers
from squad_workers.sandbox.loopback import Loopback
from squad_workers.sandbox.mounts import Mount, is_within
from squad_workers.sandbox.view import View

# For the private folders whose usual place is taken. The sandbox's /dev is its own, whatever the workspace is.
_SPARE = Path("/dev/squad")


class Bubblewrap:
    """A `Backend` that gives each command namespaces of its own."""

    def __init__(self, program: str, view: View, git: GitSettings) -> None:
        self._program, self._view, self._git = program, view, git
        self._home = view.home
        self._layers = Layers(program)

    def loopback(self) -> Loopback:
        return Loopback(self._program)

    def temp(self, access: Access, scratch: Path) -> Path:
        return _temp([access.directory, *access.readable, *(mount.target for mount in self._view.toolchains)])

    def confine(self, access: Access, scratch: Path, argv: list[str], entry: Sequence[str] = ()) -> list[str]:
        workspace = access.directory
        shown, hidden = self._view.of(access, scratch)
        git_settings = self._git.for_directory(workspace)
        seen = [*shown, Mount("read", git_settings, GIT_SETTINGS)]
        taken = [mount.target for mount in seen]
        temp = _temp(taken)
        home = _SPARE / "home" if is_within(self._home, taken) or self._home in (temp, Path("/")) else self._home
        seen += [Mount("write", scratch / "tmp", temp), Mount("write", scratch / "home", home)]
        layer = Layer(()) if access.writable else self._layers.over(workspace, scratch)
        return [
            *(*entry, *layer.before),
            *(self._program, *ISOLATION, *layer.options, *(["--share-net"] if access.network or entry else [])),
            # Read-only, because root needs no capability to change the kernel's settings there.
            *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
            *mounts.arguments(seen, hidden, layer.mount),
            *(word for name in UNSET for word in ("--unsetenv", name)),
            *("--setenv", "GIT_CONFIG_SYSTEM", str(GIT_SETTINGS / "config")),
            *("--setenv", "HOME", str(home), "--setenv", "TMPDIR", str(temp), "--chdir", str(workspace), "--", *argv),
        ]


def _temp(taken: Iterable[Path]) -> Path:
    return _SPARE / "tmp" if is_within(Path("/tmp"), taken) else Path("/tmp")
