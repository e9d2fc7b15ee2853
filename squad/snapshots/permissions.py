"""git knows only whether a file is executable, so a file that it rewrites would lose its other permissions."""

import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from squad.snapshots.tracker import Tracker


@contextmanager
def permissions_kept(tracker: Tracker, old: str, new: str) -> Iterator[None]:
    """While the files change from one tree to the other. A renamed file takes its permissions along."""
    renames = tracker.git.fields("diff-tree", "-z", "-r", "--name-status", "-M", "--diff-filter=R", old, new)
    sources = {path: path for path in tracker.changed_paths(old, new, "--diff-filter=M")}
    sources |= zip(renames[2::3], renames[1::3], strict=True)
    before = {tracker.root / path: _permissions(tracker.root / source) for path, source in sources.items()}
    try:
        yield
    finally:
        for path, was in before.items():
            if was is None or (now := _permissions(path)) is None or now == was:
                continue
            if (was ^ now) & stat.S_IXUSR:
                was = was & ~0o111 if was & stat.S_IXUSR else was | (was & 0o444) >> 2
            path.chmod(was)


def _permissions(path: Path) -> int | None:
    with suppress(OSError):
        if stat.S_ISREG(mode := path.lstat().st_mode):
            return mode & 0o777
    return None
