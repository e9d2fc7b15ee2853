"""Whether SQUAD_HOME takes files. A worker keeps its checkouts there, and local mode its Redis too."""

import errno
import tempfile
from pathlib import Path

from squad.core.errors import SettingsError

# More than the slack in a block or two, which a full disk may still have.
_PROBE_BYTES = 64 * 1024


def unusable(home: Path, error: OSError) -> SettingsError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
    remedy = "Free some of its disk" if is_full else "Make it a folder that this user can write to"
    return SettingsError(f"Cannot use {home} ({error.strerror}). {remedy}, or set SQUAD_HOME to another.")


def check_writable(home: Path) -> None:
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=home) as probe:
            probe.write(bytes(_PROBE_BYTES))
    except OSError as error:
        raise unusable(home, error) from None


def home_problem(home: Path) -> str | None:
    try:
        check_writable(home)
    except SettingsError as error:
        return str(error)
    return None
