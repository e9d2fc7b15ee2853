"""The bubblewrap command line for one command."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from squad.config.bubblewrap import ISOLATION
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad_workers.sandbox import mounts, repository
from squad_workers.sandbox.git_settings import GIT_SETTINGS, GitSettings
from squad_workers.sandbox.layer import Layer, Layers
from squad_workers.sandbox.mounts import Mount, in_place, is_within, real
from squad_workers.sandbox.private import Private
from squad_workers.sandbox.system import system_mounts
from squad_workers.sandbox.toolchains import package_caches, toolchain_paths

# These name folders to write in. Without them, programs use the private home and temp folder.
_UNSET = (
    "TMP TEMP XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_STATE_HOME PIP_CACHE_DIR UV_CACHE_DIR DENO_DIR "
    "GOCACHE CARGO_TARGET_DIR GRADLE_USER_HOME"
)
# For the private folders whose usual place is taken. The sandbox's /dev is its own, whatever the workspace is.
_SPARE = Path("/dev/squad")


class Access(NamedTuple):
    """Its paths are real ones."""

    directory: Path
    readable: Sequence[Path] = ()
    writable: bool = False
    network: bool = False


class Sandbox:
    """Toolchains are found once, so that no command can widen what the next one sees by planting a link."""

    def __init__(
        self, program: str, settings: WorkerSettings, environment: Mapping[str, str], private: Private, git: GitSettings
    ) -> None:
        self.program, self._private, self._home = program, private, private.home
        self._git = git
        self._layers = Layers(program)
        self._roots = [real(root) for root in settings.workspace_roots]
        system = [mount.target for mount in system_mounts()]
        found = toolchain_paths(environment, self._home, system)
        too_wide = {Path("/tmp"), Path("/etc"), real(self._home), *real(self._home).parents}
        secrets = private.secrets()
        safe = [path for path in found if real(path) not in too_wide and not is_within(real(path), secrets)]
        self._toolchains = _outermost([*safe, *map(Path, settings.sandbox_readable)], system)
        self._caches = _outermost(package_caches(environment, self._home), system)

    def hidden(self, workspace: Path) -> set[Path]:
        return self._private.secrets() | self._private.dotfiles(workspace)

    def temp(self, access: Access) -> Path:
        """Where commands see their private temp folder."""
        return _temp([access.directory, *access.readable, *(mount.target for mount in self._toolchains)])

    def confine(self, access: Access, scratch: Path, argv: list[str], entry: Sequence[str] = ()) -> list[str]:
        """`entry` leads into a network that the command shares with others, in place of one of its own."""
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
            for mount in (*self._toolchains, *self._usable_caches(access, scratch))
            if real(mount.source) == mount.source and os.path.exists(mount.source)
            if not is_within(mount.target, folders)
            or (mount.source == mount.target and is_within(mount.target, dotfiles))
        ]
        git_settings = self._git.for_directory(workspace)
        seen = [*system_mounts(), *tools, *given, Mount("read", git_settings, GIT_SETTINGS)]
        taken = [mount.target for mount in seen]
        temp = _temp(taken)
        home = _SPARE / "home" if is_within(self._home, taken) or self._home in (temp, Path("/")) else self._home
        seen += [Mount("write", scratch / "tmp", temp), Mount("write", scratch / "home", home)]
        layer = Layer(()) if access.writable else self._layers.over(workspace, scratch)
        return [
            *(*entry, *layer.before),
            *(self.program, *ISOLATION, *layer.options, *(["--share-net"] if access.network or entry else [])),
            # Read-only, because root needs no capability to change the kernel's settings there.
            *("--proc", "/proc", "--remount-ro", "/proc", "--dev", "/dev"),
            *mounts.arguments(seen, secrets | (dotfiles - {mount.target for mount in tools}), layer.mount),
            *(word for name in _UNSET.split() for word in ("--unsetenv", name)),
            *("--setenv", "GIT_CONFIG_SYSTEM", str(GIT_SETTINGS / "config")),
            *("--setenv", "HOME", str(home), "--setenv", "TMPDIR", str(temp), "--chdir", str(workspace), "--", *argv),
        ]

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
        if not top or real(self._home).is_relative_to(top):
            return
        if any(workspace.is_relative_to(secret) and secret.is_relative_to(top) for secret in secrets):
            return
        for folder in (top, *repository.data_folders(top, workspace)):
            if not self._roots or is_within(folder, self._roots):
                yield folder

    def _usable_caches(self, access: Access, scratch: Path) -> Iterator[Mount]:
        """A read-only cache would stop downloads, or cover what the set-up command has downloaded."""
        for cache in () if access.network else self._caches:
            own = scratch / "home" / os.path.relpath(cache.target, self._home)
            if not (cache.target.is_relative_to(self._home) and any(own.glob("*"))):
                yield cache


def _temp(taken: Iterable[Path]) -> Path:
    return _SPARE / "tmp" if is_within(Path("/tmp"), taken) else Path("/tmp")


def _outermost(paths: Iterable[Path], covered: Sequence[Path]) -> list[Mount]:
    """Each path both as it is spelled and where it really is, unless a folder above it is there already."""
    kept: list[Mount] = []
    for path in sorted({spelling for named in paths for spelling in (named, real(named))}):
        if not is_within(path, [*covered, *(mount.target for mount in kept)]):
            kept.append(Mount("read", real(path), path))
    return kept
