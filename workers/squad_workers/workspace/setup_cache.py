"""What set-up commands have made, kept so that other checkouts get a copy and need not run them."""

import asyncio
import fcntl
import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePath

from squad_workers.workspace.checkout import Checkout, remove_tree

_LOCK_FILES = (
    "*.lock *.lockb *.lockfile *-lock.json *-lock.yaml *.lock.json npm-shrinkwrap.json pylock*.toml go.sum "
    "*requirements*.txt *requirements*.in *constraints*.txt package.json pyproject.toml setup.py setup.cfg Pipfile "
    "environment.y*ml Cargo.toml go.mod Gemfile composer.json pom.xml *.gradle *.gradle.kts *.csproj"
)
_SETTINGS_FILES = (
    ".npmrc .yarnrc* pnpm-workspace.yaml .nvmrc .node-version .python-version .tool-versions uv.toml poetry.toml "
    "rust-toolchain* Makefile justfile *.patch *.prisma"
)
# Made from the project's own code, which the lock files say nothing about.
_BUILD_OUTPUTS = "dist build _build out lib bin target generated .next .nuxt .svelte-kit *.so *.node *.js *.d.ts *.py"
_DOWNLOAD_CACHES = (".npm", ".cache/pip", ".cache/uv")
_POLL_SECONDS = 0.1


class SetupResult:
    """One command's result for one checkout. All but `alone` blocks.

    `home` is the private home of sandboxed commands, where Cargo, Go and others install.
    """

    def __init__(self, cache: Path, checkout: Checkout, command: str, environment: Mapping[str, str]) -> None:
        self._checkout, files = checkout, checkout.files.unedited or checkout.files
        entries = checkout.tracker.git.fields("ls-tree", "-z", "-r", str(files.tree))
        locks = [entry for entry in entries if _is_named(entry, _LOCK_FILES) or "requirements/" in entry]
        words = {os.path.normpath(word) for word in re.findall(r"[\w./@+-]+", command)}
        others = [e for e in entries if _is_named(e, _SETTINGS_FILES) or e.partition("\t")[2] in words]
        # Moving a result keeps the length of every path in it, so that binary files stay whole.
        machine = [len(os.fsencode(checkout.root)), sorted(environment.items())]
        inputs = [command, machine, files.repo or files.source, locks, others, [m.tree for m in files.submodules]]
        self._for_same_locks = _entry(cache, inputs)
        self._for_same_files = _entry(cache, [inputs, files.tree, files.is_edited])
        # An agent may have changed what the command runs, and must not choose what other sessions get.
        self._may_share = bool(locks) and not files.is_edited

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Among all workers on this disk, so that checkouts made together wait for the first one's result."""
        folder = self._for_same_locks.with_suffix(".lock")
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(folder)
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(_POLL_SECONDS)
            yield
        finally:
            os.close(descriptor)

    def find(self) -> Path | None:
        for entry in (self._for_same_files, self._for_same_locks):
            if (entry / "made.json").exists():
                os.utime(entry)
                return entry
        return None

    def keep(self, ran_in: Checkout, home: Path | None) -> Path:
        root = ran_in.root
        made = [path.rstrip("/") for path in ran_in.tracker.git.fields("ls-files", "-z", "-o", "--directory")]
        staging = Path(tempfile.mkdtemp(dir=self._for_same_locks.parent))
        try:
            for path in made:
                (staging / "work" / path).parent.mkdir(parents=True, exist_ok=True)
                _copy(root / path, staging / "work" / path)
            if home:
                _copy(home, staging / "home", without=[home / name for name in _DOWNLOAD_CACHES])
            mentions = [path for path in _files(staging) if _mentions(path, os.fsencode(root))]
            is_built = any(_is_named(path, _BUILD_OUTPUTS) for path in made) or any(map(_is_copied_package, mentions))
            facts = {"root": str(root), "paths": made, "mentions": [str(p.relative_to(staging)) for p in mentions]}
            (staging / "made.json").write_text(json.dumps(facts))
            entry = self._for_same_locks if self._may_share and not is_built else self._for_same_files
            remove_tree(entry)
            return staging.rename(entry)
        finally:
            remove_tree(staging)

    def restore_files(self, entry: Path) -> None:
        root, paths = self._checkout.root, json.loads((entry / "made.json").read_text())["paths"]
        # This checkout may have a file of its own there, or a link that leads out of it.
        free = [p for p in paths if os.path.realpath(root / p) == str(root / p) and not os.path.lexists(root / p)]
        self._restore(entry, "work", root, [path for path in free if (root / path).parent.is_dir()])

    def restore_home(self, entry: Path, home: Path) -> None:
        names = [path.name for path in entry.glob("home/*")]
        for path in (home / name for name in names):
            if path.is_dir() and not path.is_symlink():
                remove_tree(path)
            path.unlink(missing_ok=True)
        self._restore(entry, "home", home, names)

    def _restore(self, entry: Path, part: str, target: Path, paths: list[str]) -> None:
        """Virtualenvs and editable installs hold absolute paths, which must now lead to this checkout."""
        facts = json.loads((entry / "made.json").read_text())
        for path in paths:
            _copy(entry / part / path, target / path)
        for mention in map(PurePath, facts["mentions"]):
            if any(mention.is_relative_to(PurePath(part, path)) for path in paths):
                _replace(target / mention.relative_to(part), facts["root"], str(self._checkout.root))


def _entry(cache: Path, inputs: object) -> Path:
    return cache / f"setup-{hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:32]}"


def _is_named(path: str, patterns: str) -> bool:
    name = path.rpartition("\t")[2].rpartition("/")[2]
    return any(fnmatchcase(name, pattern) for pattern in patterns.split())


def _is_copied_package(path: Path) -> bool:
    """`pip install .` without -e copies the project's code."""
    return path.name == "direct_url.json" and not path.is_symlink() and b'"editable"' not in path.read_bytes()


def _copy(source: Path, target: Path, without: Sequence[Path] = ()) -> None:
    """Never a hard link, through which one session could change another's files. Sockets and pipes are left out."""
    if source.is_symlink() or source.is_file():
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir() and source not in without:
        target.mkdir()
        for inner in source.iterdir():
            _copy(inner, target / inner.name, without)


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in os.walk(folder):
        yield from (Path(parent, name) for name in files)
        yield from (link for name in folders if (link := Path(parent, name)).is_symlink())


def _mentions(path: Path, text: bytes) -> bool:
    return text in (os.fsencode(os.readlink(path)) if path.is_symlink() else path.read_bytes())


def _replace(path: Path, old: str, new: str) -> None:
    if path.is_symlink():
        destination = os.readlink(path).replace(old, new)
        path.unlink()
        path.symlink_to(destination)
        return
    mode, content = path.stat().st_mode, path.read_bytes()
    path.unlink()
    path.write_bytes(content.replace(os.fsencode(old), os.fsencode(new)))
    path.chmod(mode)
