"""A session's own temp folder, as the worker reaches it from outside the sandbox."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from squad_workers.sandbox.mounts import real


class TempFolder(NamedTuple):
    make: Callable[[], Path]
    """Returns its real path."""
    shown: Path
    """Where commands and the model see it."""

    def save(self, text: str) -> Path:
        """Under a new name, so that no link that a command has left is followed."""
        descriptor, name = tempfile.mkstemp(".txt", "output-", self.make())
        with open(descriptor, "wb") as file:
            file.write(text.encode())
        return self.shown / Path(name).name

    def find(self, path: Path) -> Path | None:
        """The real file behind a path that the model gave, if there is one in here."""
        if not path.is_relative_to(self.shown):
            return None
        folder = self.make()
        found = folder / path.relative_to(self.shown)
        return real(found) if os.path.exists(found) and real(found).is_relative_to(folder) else None
