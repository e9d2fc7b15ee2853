"""What changed between two trees, for people and for `git apply`."""

from squad.core.limits import shorten
from squad.snapshots.tracker import Tracker

_NAMES_SHOWN = 20


def patch(tracker: Tracker, old: str, new: str) -> bytes:
    """Always valid UTF-8: if any file is in another encoding, the whole patch takes git's binary form.

    A symbolic link has no such form, so a target that is not UTF-8 is shown inexactly.
    """
    command = ("diff-tree", "--patch", "--binary", "--full-index", "--find-renames", old, new)
    text = tracker.git.run(*command)
    try:
        text.decode()
    except UnicodeDecodeError:
        attributes = tracker.git_dir / "info/attributes"
        attributes.write_text("* -diff\n")
        try:
            return tracker.git.run("-c", "core.quotePath=true", *command).decode(errors="replace").encode()
        finally:
            attributes.unlink()
    return text


def summary(tracker: Tracker, old: str, new: str) -> str:
    totals = tracker.git.line("diff-tree", "--shortstat", "--find-renames", old, new).strip()
    return f"{totals}: {name_some(tracker.changed_paths(old, new, '--find-renames'))}" if totals else ""


def name_some(paths: list[str]) -> str:
    more = f" and {len(paths) - _NAMES_SHOWN} more" if len(paths) > _NAMES_SHOWN else ""
    return ", ".join(shorten(path, 200) for path in paths[:_NAMES_SHOWN]) + more
