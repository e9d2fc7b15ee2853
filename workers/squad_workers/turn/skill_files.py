"""Puts skills' files on this worker's disk, where commands can run them."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from squad.catalog import Skill
from squad.catalog.entries import skill_folder

_KEPT_SECONDS = 7 * 24 * 3600
_READ_AND_RUN = 0o555


def unpack(folder: Path, skills: Iterable[Skill]) -> None:
    """`folder` is named for the skills' digest, so sessions and workers share it. It appears whole or not at all."""
    with suppress(FileNotFoundError):
        os.utime(folder)
        return
    folder.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.parent.mkdir(exist_ok=True)
    _remove_unused(folder.parent)
    draft = Path(tempfile.mkdtemp(dir=folder.parent))
    try:
        for skill in skills:
            for relative, text in skill.files.items():
                file = Path(os.path.normpath(draft / skill_folder(skill.name) / relative))
                if file.is_relative_to(draft):
                    file.parent.mkdir(parents=True, exist_ok=True)
                    file.write_bytes(text.encode())
                    file.chmod(_READ_AND_RUN)
        draft.rename(folder)
    except OSError:
        shutil.rmtree(draft, ignore_errors=True)
        if not folder.is_dir():
            raise


def _remove_unused(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)
