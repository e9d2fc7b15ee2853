"""The real code that a coding session reads: whole files of Python's standard library.

Peers import this from their own environments, so it imports nothing else.
"""

import os
from pathlib import Path

_LIBRARY = Path(os.__file__).parent
_FILE_BYTES = range(2_000, 11_000)
# Tests and tables of characters repeat themselves, and would flatter a store that compresses.
_LEFT_OUT = {"site-packages", "test", "tests", "idle_test", "encodings"}


def sources(count):
    """Each file's text, by its path."""
    found = {}
    for folder, folders, names in os.walk(_LIBRARY):
        folders[:] = sorted(set(folders) - _LEFT_OUT)
        for path in (Path(folder, name) for name in sorted(names) if name.endswith(".py")):
            if path.stat().st_size in _FILE_BYTES:
                found[f"lib/{path.relative_to(_LIBRARY)}"] = path.read_text()
            if len(found) == count:
                return found
    raise ValueError(f"{_LIBRARY} has only {len(found)} files of the right size, and {count} are needed.")


def write_sources(project, count):
    for path, text in sources(count).items():
        (project / path).parent.mkdir(parents=True, exist_ok=True)
        (project / path).write_text(text)


def numbered(text):
    """As squad's `read_file` shows it."""
    return "\n".join(f"{number}\t{line}" for number, line in enumerate(text.removesuffix("\n").split("\n"), 1))
