"""What a worker's disk keeps between sessions: indexed layers, and the repositories that it has fetched from."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from squad.core.errors import SettingsError
from squad.snapshots.files import layer_name
from squad.snapshots.git import Git, GitError
from squad.snapshots.tracker import Tracker

_UNUSED_SECONDS = 7 * 24 * 3600
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


class Cache:
    """Blocking. Several workers may share the folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def lend(self, layer: str, tracker: Tracker) -> bool:
        """Hard links, so that pruning takes nothing from a checkout."""
        entry = self._entry("layer", layer)
        try:
            os.utime(entry)
            name = next(entry.glob("*.pack")).stem
            _link_pack(name, entry, tracker.git_dir / "objects/pack")
        except (OSError, StopIteration):
            return False
        return True

    def add(self, layer: str, pack: bytes, tracker: Tracker) -> None:
        name = f"pack-{tracker.git.add_pack(pack)}"
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=self._folder))
        # Another worker may be first, or the disk may have no hard links.
        with suppress(OSError):
            _link_pack(name, tracker.git_dir / "objects/pack", staging)
            staging.rename(self._entry("layer", layer))
        shutil.rmtree(staging, ignore_errors=True)

    def resolve(self, repo: str, ref: str) -> tuple[str, str]:
        """Fetch with this worker's git credentials. Returns the commit and its tree."""
        entry = self._entry("repo", repo)
        entry.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(entry)
        git = Git(entry, {"GIT_DIR": str(entry), **_PROTOCOLS})
        with (entry / "squad.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            git.run("init", "--quiet", "--bare", "--template=")
            commit = (re.fullmatch(r"[0-9a-f]{40}", ref) and git.find(f"refs/squad/{ref}")) or _fetch(git, repo, ref)
            return commit, git.line("rev-parse", f"{commit}^{{tree}}")

    def lend_commit(self, repo: str, commit: str, tracker: Tracker) -> None:
        if not self.lend(layer_name(commit), tracker):
            self.resolve(repo, commit)
            entry = self._entry("repo", repo)
            self.add(layer_name(commit), Git(entry, {"GIT_DIR": str(entry)}).pack(commit), tracker)

    def prune(self) -> None:
        for entry in self._folder.glob("*"):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                    shutil.rmtree(entry)

    def _entry(self, kind: str, name: str) -> Path:
        return self._folder / f"{kind}-{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def _fetch(git: Git, repo: str, ref: str) -> str:
    # Only a killed git leaves this behind, since the caller holds the repository's lock.
    (git.directory / "shallow.lock").unlink(missing_ok=True)
    try:
        git.run("fetch", "--quiet", "--depth=1", "--no-tags", "--no-auto-gc", "--", repo, ref)
    except GitError as error:
        raise SettingsError(
            f"The worker cannot fetch {ref} from {repo} ({error.complaint}). Check its git credentials, "
            "and that the ref is a full commit id, a branch or a tag."
        ) from None
    commit = git.line("rev-parse", "FETCH_HEAD^{commit}")
    git.run("update-ref", f"refs/squad/{commit}", commit)
    return commit


def _link_pack(name: str, source: Path, destination: Path) -> None:
    for suffix in (".pack", ".idx"):
        with suppress(FileExistsError):
            os.link(source / f"{name}{suffix}", destination / f"{name}{suffix}")
