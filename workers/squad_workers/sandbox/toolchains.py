"""Finds the folders that the programs on PATH need, without the credentials that lie next to them."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from squad_workers.sandbox.mounts import is_within

_PROGRAMS = ("bin", "sbin", "shims", "condabin")
# What an installation, a virtualenv or a version manager keeps beside its programs.
_PARTS = (
    "bin sbin shims lib lib64 libexec include share pyvenv.cfg conda-meta ssl/cacert.pem ssl/cert.pem *-linux-gnu "
    "versions version plugins installs pyenv.d rbenv.d tools conf/security jmods release"
)
_PREFIXES = "VIRTUAL_ENV CONDA_PREFIX PYENV_ROOT RBENV_ROOT ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR VOLTA_HOME CARGO_HOME"
_WHOLE = (
    "PYTHONPATH PYTHONHOME NODE_PATH NVM_DIR PNPM_HOME JAVA_HOME CLASSPATH GRADLE_HOME ANDROID_HOME ANDROID_SDK_ROOT "
    "RUSTUP_HOME GOROOT GEM_HOME GEM_PATH PERL5LIB DOTNET_ROOT CUDA_HOME HOMEBREW_PREFIX CC CXX UV_PYTHON "
    "CPATH LIBRARY_PATH LD_LIBRARY_PATH PKG_CONFIG_PATH CMAKE_PREFIX_PATH "
    "SSL_CERT_FILE SSL_CERT_DIR CURL_CA_BUNDLE REQUESTS_CA_BUNDLE NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO PIP_CERT"
)
_IN_HOME = (".rustup", ".tool-versions", ".pyenv/versions", ".local/share/uv/python")
_MOST_LINKS = 10


def toolchain_paths(environment: Mapping[str, str], home: Path, system: Sequence[Path]) -> set[Path]:
    """As they are spelled, so perhaps through symlinks."""
    search = _Search(home, system)
    for folder in _paths(environment, "PATH"):
        search.add_programs(folder)
        with suppress(OSError):
            for entry in () if is_within(folder, system) and "local" not in folder.parts else folder.iterdir():
                search.follow(entry)
    for prefix in _paths(environment, _PREFIXES):
        search.add_prefix(prefix)
    found = {*search.found, *_paths(environment, _WHOLE), *(home / name for name in _IN_HOME)}
    return {path for path in found if os.path.exists(path)}


def package_caches(environment: Mapping[str, str], home: Path) -> list[Path]:
    """Where Cargo and Go keep a project's dependencies, which other tools keep in the project."""
    cargo = next(_paths(environment, "CARGO_HOME"), home / ".cargo")
    modules = next(_paths(environment, "GOMODCACHE"), next(_paths(environment, "GOPATH"), home / "go") / "pkg/mod")
    return [path for path in (cargo / "registry", cargo / "git", modules) if os.path.isdir(path)]


def _paths(environment: Mapping[str, str], names: str) -> Iterator[Path]:
    for name in names.split():
        items = environment.get(name, "").split(os.pathsep)
        yield from (Path(os.path.normpath(item)) for item in items if os.path.isabs(item))


class _Search:
    def __init__(self, home: Path, system: Sequence[Path]) -> None:
        self.found: set[Path] = set()
        self._prefixes = {home, *home.parents}
        self._home, self._system = home, system

    def add_programs(self, folder: Path) -> None:
        self.found.add(folder)
        if folder.name in _PROGRAMS:
            self.add_prefix(folder.parent)

    def add_prefix(self, prefix: Path) -> None:
        if prefix in self._prefixes or is_within(prefix, self._system):
            return
        self._prefixes.add(prefix)
        with suppress(OSError):
            if prefix == self._home / ".local":  # Its `share` holds every program's data.
                self.found.add(prefix / "lib")
            elif (prefix / "pkg/tool").is_dir():  # Go needs its sources.
                self.found.add(prefix)
            else:
                self.found.update(path for pattern in _PARTS.split() for path in prefix.glob(pattern))
                self.follow(prefix / "bin/python")

    def follow(self, program: Path) -> None:
        """Links lead to a virtualenv's base interpreter, and to what pipx and uv install."""
        for _ in range(_MOST_LINKS):
            if not (os.path.islink(program) and os.path.isfile(program) and os.access(program, os.X_OK)):
                return
            program = Path(os.path.normpath(program.parent / os.readlink(program)))
            self.found.add(program)
            if program.parent.name in _PROGRAMS:
                self.add_prefix(program.parent.parent)
