"""The conversation of an MCP server that was given none: the same after a restart, and never another live one's."""

import fcntl
import hashlib
import itertools
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


def conversation_for(project: Path, place: int = 1) -> str:
    """People who share a fleet may have projects at the same path."""
    whose = os.fsencode(f"{socket.gethostname()} {os.getuid()} {project}")
    return f"mcp-{hashlib.sha256(whose).hexdigest()[:12]}" + (f"-{place}" if place > 1 else "")


@contextmanager
def free_conversation(project: Path, home: Path) -> Iterator[str]:
    """Hosts that are open in one project at once must not take each other's results."""
    with ExitStack() as held:
        conversation = conversation_for(project)
        with suppress(OSError):  # With a fleet, there may be no home to write in.
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            (home / "mcp").mkdir(mode=0o700, exist_ok=True)
            for place in itertools.count(1):
                conversation = conversation_for(project, place)
                with suppress(BlockingIOError):
                    lock = held.enter_context((home / "mcp" / f"{conversation}.lock").open("a"))
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
        yield conversation
