"""The token that a server on loopback makes up. It is kept on disk, so a browser stays logged in across restarts."""

import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

from squad.config.home import unusable
from squad.core.errors import SettingsError


def login_token(home: Path) -> str:
    """It is a file's content, because Landlock would let a command read a symlink's target anywhere."""
    path = home / "run" / "login-token"
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            _create(path)
        token = path.read_text(errors="replace").strip()
    except OSError as error:
        raise unusable(home, error) from None
    if not (token.isascii() and token.isalnum()):
        raise SettingsError(f"{path} holds no token. Delete it to get a new one.")
    return token


def _create(path: Path) -> None:
    """Only its owner can read it. It appears whole, so servers that start together agree on one."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
        print(secrets.token_hex(16), file=draft, flush=True)
        os.fsync(draft.fileno())
        with suppress(FileExistsError):
            os.link(draft.name, path)
