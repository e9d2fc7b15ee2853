"""Each session's private home and temp folder on this worker."""

import asyncio
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from squad.core import limits

IDLE_SECONDS = 2 * limits.LONGEST_COMMAND_SECONDS
_SWEEP_SECONDS = 300


@dataclass(frozen=True)
class Scratch:
    root: Path
    worker: str

    def folder(self, session: str) -> Path:
        return self.root / f"{self.worker}-{session}"

    def use_temp(self, session: str) -> Path:
        return self.use(session) / "tmp"

    def use(self, session: str) -> Path:
        """A folder that holds `home` and `tmp`."""
        folder = self.folder(session)
        self.root.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for path in (self.root, folder, folder / "home", folder / "tmp"):
            path.mkdir(mode=0o700, exist_ok=True)
        folder.touch()
        return folder

    def empty(self, session: str) -> None:
        """`home` and `tmp` themselves stay, as a background command may have them mounted."""
        for top in (self.folder(session) / "home", self.folder(session) / "tmp"):
            for path in top.glob("*"):
                with suppress(OSError, RecursionError):
                    if path.is_dir() and not path.is_symlink():
                        _remove(path)
                    else:
                        path.unlink()

    def sweep(self) -> None:
        """Takes those of other workers too, as they may have been killed."""
        for folder in self.root.glob("*"):
            with suppress(OSError):
                if time.time() - folder.stat().st_mtime > IDLE_SECONDS:
                    _remove(folder)

    async def sweep_forever(self) -> None:
        while True:
            await asyncio.to_thread(self.sweep)
            await asyncio.sleep(_SWEEP_SECONDS)

    def close(self) -> None:
        for folder in self.root.glob(f"{self.worker}-*"):
            _remove(folder)


def _remove(folder: Path) -> None:
    # By descriptors, so that a running command cannot swap in a link.
    with suppress(OSError):
        for _, names, _, parent in os.fwalk(folder):
            with suppress(OSError):
                os.chmod(parent, 0o700)  # Go leaves folders that cannot be emptied.
            for name in names:
                with suppress(OSError, NotImplementedError, ValueError):  # The last two are for a link.
                    os.chmod(name, 0o700, dir_fd=parent, follow_symlinks=False)
    shutil.rmtree(folder, ignore_errors=True)
