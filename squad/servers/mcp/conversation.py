"""The conversation of an MCP server that was given none: the same after a restart, and never another live one's."""

import fcntl
import hashlib
import itertools
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def conversation_for(*whose: object) -> str:
    return f"mcp-{hashlib.sha256(ascii([str(part) for part in whose]).encode()).hexdigest()[:12]}"


@contextmanager
def free_conversation(project: Path, host_name: str, home: Path) -> Iterator[str]:
    """Windows of one host that are open in a project at once must not take each other's results."""
    # People who share a fleet may have projects at the same path.
    conversation = first = conversation_for(socket.gethostname(), os.getuid(), project, host_name)
    with ExitStack() as held:
        with suppress(OSError):  # With a fleet, there may be no home to write in.
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "mcp").mkdir(mode=0o700, exist_ok=True)
            for place in itertools.count(1):
                conversation = first if place == 1 else f"{first}-{place}"
                with suppress(BlockingIOError):
                    lock = held.enter_context((home / "mcp" / f"{conversation}.lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
        yield conversation
