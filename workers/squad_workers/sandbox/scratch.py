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
    for parent, names, _ in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)  # Go leaves folders that cannot be emptied.
    shutil.rmtree(folder, ignore_errors=True)
