"""What stays hidden even when it lies inside a folder that a session is given."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from squad_workers.sandbox.mounts import real

_CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .cline .config/gh .config/gcloud "
    ".config/git/credentials .local/share/keyrings .cargo/credentials .cargo/credentials.toml .gem/credentials "
    ".m2/settings.xml .gradle/gradle.properties"
)
_FILE_VARIABLES = ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "AWS_WEB_IDENTITY_TOKEN_FILE")


@dataclass(frozen=True)
class Private:
    home: Path
    squads: Sequence[Path]
    """SQUAD_HOME, the archive's folder, and the socket and key that reach Redis."""
    environ: Mapping[str, str]

    def secrets(self) -> set[Path]:
        named = [Path(self.environ[name]) for name in _FILE_VARIABLES if self.environ.get(name)]
        paths = [*self.squads, *named, *(self.home / name for name in _CREDENTIALS.split())]
        return {real(path) for path in paths if os.path.isdir(path) or _is_file_or_socket(path)}

    def dotfiles(self, workspace: Path) -> set[Path]:
        """No list knows every program's credentials, so a workspace that holds the home shows none of its settings."""
        if real(self.home).is_relative_to(workspace):
            with suppress(OSError):
                found = {real(path) for path in self.home.glob(".*") if path.is_dir() or _is_file_or_socket(path)}
                return {path for path in found if path.is_relative_to(workspace) and path != workspace}
        return set()


def _is_file_or_socket(path: Path) -> bool:
    return os.path.isfile(path) or (os.path.exists(path) and path.is_socket())
