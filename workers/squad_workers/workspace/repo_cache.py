"""What a worker's disk keeps between sessions: indexed layers, fetched repositories and set-up results."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from squad.core.errors import SettingsError
from squad.snapshots.files import Comparison, history_name, layer_name
from squad.snapshots.git import Git, GitError
from squad.snapshots.history import History
from squad.snapshots.tracker import Tracker

_UNUSED_SECONDS = 7 * 24 * 3600
_DEPTHS = (64, 1024, 2**31 - 1)
_PROTOCOLS = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git:file"}


class Cache:
    """Blocking. Several workers may share the folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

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
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        staging = Path(tempfile.mkdtemp(dir=self.folder))
        # Another worker may be first, or the disk may have no hard links.
        with suppress(OSError):
            _link_pack(name, tracker.git_dir / "objects/pack", staging)
            staging.rename(self._entry("layer", layer))
        shutil.rmtree(staging, ignore_errors=True)

    def resolve(self, repo: str, ref: str) -> tuple[str, str]:
        """Fetch with this worker's git credentials. Returns the commit and its tree."""
        with self._repository(repo) as git:
            commit = (re.fullmatch(r"[0-9a-f]{40}", ref) and git.find(f"refs/squad/{ref}")) or _fetch(git, repo, ref)
            return commit, git.line("rev-parse", f"{commit}^{{tree}}")

    def lend_commit(self, repo: str, commit: str, tracker: Tracker) -> None:
        if not self.lend(layer_name(commit), tracker):
            self.resolve(repo, commit)
            entry = self._entry("repo", repo)
            self.add(layer_name(commit), Git(entry, {"GIT_DIR": str(entry)}).pack(commit), tracker)

    def compare(self, repo: str, head: str, name: str) -> Comparison:
        with self._repository(repo) as git:
            commit = _fetch(git, repo, name.removeprefix("origin/"))
            return Comparison(name=name, commit=commit, shallow=_history(git, repo, head, commit).shallow)

    def lend_history(self, repo: str, head: str, other: str, tracker: Tracker) -> None:
        with self._repository(repo) as git:
            if not self.lend(history_name(head, other), tracker):
                self.add(history_name(head, other), _history(git, repo, head, other).pack(git, head), tracker)

    def prune(self) -> None:
        for entry in self.folder.glob("*"):
            with suppress(OSError):
                if time.time() - entry.stat().st_mtime > _UNUSED_SECONDS:
                    # Moved first, so that nobody finds half of it.
                    shutil.rmtree(entry.rename(entry.with_suffix(".unused")))

    @contextmanager
    def _repository(self, repo: str) -> Iterator[Git]:
        entry = self._entry("repo", repo)
        entry.mkdir(mode=0o700, parents=True, exist_ok=True)
        os.utime(entry)
        git = Git(entry, {"GIT_DIR": str(entry), **_PROTOCOLS})
        with (entry / "squad.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            git.run("init", "--quiet", "--bare", "--template=")
            yield git

    def _entry(self, kind: str, name: str) -> Path:
        return self.folder / f"{kind}-{hashlib.sha256(name.encode()).hexdigest()[:32]}"


def _history(git: Git, repo: str, head: str, other: str) -> History:
    """Fetches no deeper than it has to."""
    for depth in _DEPTHS:
        for commit in (head, other):
            _fetch(git, repo, commit, depth)
        if (history := History.between(git, head, other)) and not history.is_cut_short:
            break
    if not history:
        raise SettingsError(f"In {repo}, ref and compare have no history in common. Compare with another ref.")
    return history


def _fetch(git: Git, repo: str, ref: str, depth: int = 1) -> str:
    # Only a killed git leaves this behind, since the caller holds the repository's lock.
    (git.directory / "shallow.lock").unlink(missing_ok=True)
    try:
        git.run("fetch", "--quiet", f"--depth={depth}", "--no-tags", "--no-auto-gc", "--", repo, ref)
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
