"""The throwaway layer: a command seems to change its workspace, but the changes are in memory and end with it."""

import os
import shutil
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cachetools import TTLCache

from squad.config.bubblewrap import ISOLATION

_PROBE_SECONDS = 10
# Descriptors stand for the paths, in which a comma or a colon would be read as part of the options.
_MOUNT_THEN_RUN = (
    '"$1" -n -t overlay overlay -o userxattr,lowerdir=/proc/self/fd/8,upperdir=/proc/self/fd/9/upper,'
    'workdir=/proc/self/fd/9/work "$3/merged" 8<"$2" 9<"$3" && shift 3 && exec "$@"'
)


class Layer(NamedTuple):
    """One way to show a workspace, as parts of bubblewrap's command line."""

    mount: Sequence[str]
    before: Sequence[str] = ()
    options: Sequence[str] = ()


class Layers:
    def __init__(self, program: str) -> None:
        self._program = program
        self._chosen: TTLCache[Path, int] = TTLCache(1024, ttl=60)
        self._lock = threading.Lock()

    def over(self, workspace: Path, scratch: Path) -> Layer:
        """The first way that works here. The last is no layer at all, and leaves the workspace read-only."""
        place = str(workspace)
        ways = [
            Layer(("--overlay-src", place, "--tmp-overlay", place)),
            self._mounted_beforehand(place, scratch / "layer"),
            Layer(("--ro-bind", place, place)),
        ]
        with self._lock:
            chosen = self._chosen.get(workspace)
        if chosen is None:
            # Tried on the workspace itself, as the kernel refuses some, such as one with a mount point inside.
            chosen = next((number for number, way in enumerate(ways[:-1]) if self._works(way)), -1)
            with self._lock:
                self._chosen[workspace] = chosen
        return ways[chosen]

    def _mounted_beforehand(self, workspace: str, folder: Path) -> Layer:
        """Before 0.11, bubblewrap has no overlays. So an outer one mounts it, and the real sandbox starts in that."""
        folder.mkdir(exist_ok=True)
        mount = shutil.which("mount", path=os.defpath) or "/bin/mount"  # PATH may lead into a workspace.
        outer = [
            *(self._program, "--unshare-user", "--uid", "0", "--gid", "0", "--cap-add", "ALL", "--die-with-parent"),
            *("--dev-bind", "/", "/", "--tmpfs", str(folder)),
            *(word for name in ("upper", "work", "merged") for word in ("--dir", str(folder / name))),
            *("/bin/sh", "-c", _MOUNT_THEN_RUN, "sh", mount, workspace, str(folder)),
        ]
        as_the_user = ("--unshare-user", "--uid", str(os.getuid()), "--gid", str(os.getgid()))
        return Layer(("--bind", str(folder / "merged"), workspace), outer, as_the_user)

    def _works(self, layer: Layer) -> bool:
        argv = [*layer.before, self._program, *ISOLATION, *layer.options, "--ro-bind", "/", "/", *layer.mount]
        try:
            trial = subprocess.run(
                [*argv, "/bin/sh", "-c", ":"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                env={},
                timeout=_PROBE_SECONDS,
            )
        except subprocess.TimeoutExpired:
            return False
        return trial.returncode == 0
