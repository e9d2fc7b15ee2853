"""The command line that runs one command under Landlock, for machines on which bubblewrap cannot run."""

import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from squad.config import landlock
from squad.config.sandboxes import LANDLOCK_REMEDY
from squad.store.address import Address
from squad_workers.sandbox.backend import UNSET, Access
from squad_workers.sandbox.git_settings import IN_PLACE, GitSettings
from squad_workers.sandbox.mounts import Mount, is_within, real
from squad_workers.sandbox.view import View

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# The C library keeps semaphores there, without which Python's multiprocessing does not start.
_SHARED_MEMORY = Path("/dev/shm")
_REFUSED = re.compile(
    r"permission denied|not permitted|EACCES|could(n't| not) (connect|resolve)|name resolution|EAI_AGAIN", re.IGNORECASE
)

Rule = tuple[str, object]


class Landlock:
    """A `Backend` that leaves commands among the machine's files, processes and ports, and refuses them most."""

    def __init__(self, view: View, git: GitSettings, redis: Address) -> None:
        self._view, self._git = view, git
        self._redis_ports = {port for _, port in redis.hosts}
        if redis.scheme == "sentinel":  # Its URL does not give the master's port, so the usual one is assumed.
            self._redis_ports.add(6379)
        self._version = landlock.version()
        # Its text and the real interpreter, as squad may be installed in a workspace, where a command could change it.
        source = Path(__file__).with_name("landlock_launcher.py").read_text()
        self._launcher = (os.path.realpath(sys.executable), "-I", "-S", "-c", source)

    def temp(self, access: Access, scratch: Path) -> Path:
        return scratch / "tmp"

    def loopback(self) -> None:
        return None

    def confine(self, access: Access, scratch: Path, argv: list[str], entry: Sequence[str] = ()) -> list[str]:
        shown, hidden = self._view.of(access, scratch)
        git_settings, home = self._git.for_directory(access.directory), self._view.home
        variables = {"HOME": scratch / "home", "TMPDIR": scratch / "tmp", "GIT_CONFIG_SYSTEM": git_settings / IN_PLACE}
        tools = [mount.target for mount in shown if not is_within(mount.target, [access.directory, *access.readable])]
        rules: list[Rule] = [
            *(("version", self._version), ("home", home), ("read", "/proc"), ("read", git_settings)),
            *_file_rules(shown, hidden),
            *(("write", path) for path in (scratch / "home", scratch / "tmp", *_DEVICES)),
            *(("link", path) for path in tools if home in path.parents and home != Path("/")),
            *(("set", f"{name}={value}") for name, value in variables.items()),
            *(("unset", name) for name in UNSET),
        ]
        if not any(path.is_relative_to(real(_SHARED_MEMORY)) for path in (access.directory, *hidden)):
            rules.append(("share", real(_SHARED_MEMORY)))
        if access.network:
            rules += [("all-ports-but", port) for port in self._redis_ports or [0]]
        elif access.proxy_port:
            rules.append(("port", access.proxy_port))
        return [*self._launcher, *(str(word) for rule in rules for word in rule), "--", *argv]


def explain_refusal(output: str) -> str:
    """A line to add to a failed command's output, since what Landlock refuses looks like any other lack of rights."""
    if not _REFUSED.search(output):
        return ""
    return (
        "\n[The Landlock sandbox may have refused this. Use $TMPDIR in place of /tmp. Otherwise tell the user: "
        f"{LANDLOCK_REMEDY}]"
    )


def _file_rules(shown: Sequence[Mount], hidden: Collection[Path]) -> Iterator[Rule]:
    """There is no layer, so a workspace that would get one is read-only."""
    read_only = {mount.source for mount in shown if mount.kind == "read"}
    for mount in shown:
        if mount.kind == "write":
            # Git makes its lock files beside its settings. So those can be kept from a command only in the directory
            # that a linked worktree shares with the main one, which is the one whose HEAD is protected.
            kept = read_only - {mount.source} if mount.source / "HEAD" in read_only else ()
            yield from _around("write", mount.source, {*hidden, *kept})
        elif mount.kind != "link":
            yield from _around("read", mount.source, hidden)


def _around(kind: str, path: Path, exceptions: Collection[Path]) -> Iterator[Rule]:
    """A rule covers all that is beneath its folder. So one that holds an exception is given entry by entry."""
    inside = [exception for exception in exceptions if is_within(exception, [path])]
    if not inside:
        yield kind, path
    elif path not in inside:
        yield "list", path
        with suppress(OSError):
            for child in path.iterdir():
                if not child.is_symlink():
                    yield from _around(kind, child, inside)
