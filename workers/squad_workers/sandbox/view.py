"""Which files a command may read and write, whichever back end holds it to that."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad_workers.sandbox import repository
from squad_workers.sandbox.backend import Access
from squad_workers.sandbox.mounts import Mount, in_place, is_within, real
from squad_workers.sandbox.private import Private
from squad_workers.sandbox.system import system_mounts
from squad_workers.sandbox.toolchains import package_caches, toolchain_paths


class View:
    """Toolchains are found once, so that no command can widen what the next one sees by planting a link."""

    def __init__(self, settings: WorkerSettings, environment: Mapping[str, str], private: Private) -> None:
        self._private, self.home = private, private.home
        self._roots = [real(root) for root in settings.workspace_roots]
        system = [mount.target for mount in system_mounts()]
        found = toolchain_paths(environment, self.home, system)
        too_wide = {Path("/tmp"), Path("/etc"), real(self.home), *real(self.home).parents}
        secrets = private.secrets()
        safe = [path for path in found if real(path) not in too_wide and not is_within(real(path), secrets)]
        self.toolchains = _outermost([*safe, *map(Path, settings.sandbox_readable)], system)
        self._caches = _outermost(package_caches(environment, self.home), system)

    def hidden(self, workspace: Path) -> set[Path]:
        return self._private.secrets() | self._private.dotfiles(workspace)

    def of(self, access: Access, scratch: Path) -> tuple[list[Mount], set[Path]]:
        """What is shown, and what stays hidden even inside that."""
        workspace = access.directory
        if any(real(path) != path for path in (workspace, *access.readable)):
            raise SettingsError(f"The workspace {workspace} has been replaced by a symlink. Put the folder back.")
        if workspace == Path("/"):
            raise SettingsError("A sandbox cannot have / as its workspace. Work in a project's folder.")
        secrets, dotfiles = self._private.secrets(), self._private.dotfiles(workspace)
        given = list(self._given(access, workspace, secrets))
        folders = [mount.target for mount in given]
        tools = [
            mount
            for mount in (*self.toolchains, *self._usable_caches(access, scratch))
            if real(mount.source) == mount.source and os.path.exists(mount.source)
            if not is_within(mount.target, folders)
            or (mount.source == mount.target and is_within(mount.target, dotfiles))
        ]
        return [*system_mounts(), *tools, *given], secrets | (dotfiles - {mount.target for mount in tools})

    def _given(self, access: Access, workspace: Path, secrets: set[Path]) -> Iterator[Mount]:
        for_git = list(self._repository(workspace, secrets))
        for path in (*for_git, *access.readable):
            if path.exists():
                yield in_place("read", path)
        yield in_place("write" if access.writable else "layer", workspace)
        if access.writable:
            yield from repository.for_commits(workspace, for_git)

    def _repository(self, workspace: Path, secrets: set[Path]) -> Iterator[Path]:
        """To git, the files beside a sub-folder would otherwise look deleted."""
        top = repository.top_of(workspace)
        if not top or real(self.home).is_relative_to(top):
            return
        if any(workspace.is_relative_to(secret) and secret.is_relative_to(top) for secret in secrets):
            return
        for folder in (top, *repository.data_folders(top, workspace)):
            if not self._roots or is_within(folder, self._roots):
                yield folder

    def _usable_caches(self, access: Access, scratch: Path) -> Iterator[Mount]:
        """A read-only cache would stop downloads, or cover what the set-up command has downloaded."""
        for cache in () if access.network else self._caches:
            own = scratch / "home" / os.path.relpath(cache.target, self.home)
            if own.is_symlink() or not (cache.target.is_relative_to(self.home) and any(own.glob("*"))):
                yield cache


def _outermost(paths: Iterable[Path], covered: Sequence[Path]) -> list[Mount]:
    """Each path both as it is spelled and where it really is, unless a folder above it is there already."""
    kept: list[Mount] = []
    for path in sorted({spelling for named in paths for spelling in (named, real(named))}):
        if not is_within(path, [*covered, *(mount.target for mount in kept)]):
            kept.append(Mount("read", real(path), path))
    return kept
