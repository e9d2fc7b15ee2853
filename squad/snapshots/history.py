"""The commits that a checkout needs in order to compare its own with another. Every call blocks."""

import re
from typing import NamedTuple

from squad.core.errors import InvalidInputError
from squad.snapshots.git import Git


class History(NamedTuple):
    commits: list[str]
    shallow: tuple[str, ...]
    """Those whose parents are left out."""
    is_cut_short: bool
    """It ends somewhere before the two sides meet, so a shallow repository may lack a part of it."""

    @classmethod
    def between(cls, git: Git, head: str, other: str) -> "History | None":
        """Both sides since they parted. None if they have no commit in common."""
        edges = [line[1:] for line in git.line("rev-list", "--boundary", f"{head}...{other}").split() if line[0] == "-"]
        # A branch that has merged the other one meets it several times. git needs the commits between those too.
        if not (fork := git.line("merge-base", "--octopus", head, other, *edges, allow=1)):
            return None
        lines = git.line("rev-list", "--boundary", "--parents", head, other, f"^{fork}", "--").splitlines()
        parents = {commit: rest for commit, *rest in map(str.split, lines)}
        oldest = {fork, *(commit[1:] for commit in parents if commit[0] == "-")}
        ends = {commit for commit, rest in parents.items() if not rest and commit[0] != "-"}
        commits = {fork, *(commit.removeprefix("-") for commit in parents)}
        return cls(sorted(commits), tuple(sorted(oldest | ends)), bool(ends))

    def pack(self, git: Git, head: str) -> bytes:
        """Without the objects of `head`, which another layer holds."""
        listing = ("rev-list", "--objects", "--no-walk", "--stdin")
        known = {line.split()[0] for line in git.run(*listing, stdin=head.encode()).splitlines()}
        objects = git.run(*listing, "--missing=print", stdin="\n".join(self.commits).encode())
        if b"\n?" in objects:
            raise InvalidInputError(
                "The repository lacks files of the commits to compare, as a partial clone does. "
                "Pass repo= and ref= so that the worker fetches them."
            )
        new = (line + b"\n" for line in objects.splitlines() if line.split()[0] not in known)
        return git.run("pack-objects", "--stdout", "--quiet", stdin=b"".join(new))


def ref_for(name: str) -> str | None:
    """A ref that makes `name` mean the same in a checkout. A commit's id, and such as HEAD~3, need none."""
    if name in ("HEAD", "@") or re.search(r"^[0-9a-f]{40,}$|[~^:\s]|@\{", name):
        return None
    if name.startswith("refs/"):
        return name
    return f"refs/remotes/{name}" if "/" in name else f"refs/heads/{name}"
