"""Names the file that a missing path nearly is."""

import difflib
import json
import os
import re
import unicodedata
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from squad.core.tool import ToolError
from squad_workers.sandbox.workbench import Workbench

SEARCHED_ENTRIES = 20_000
COMPARED_NAMES = 2000
SHOWN = 3
_NOT_SEARCHED = {"node_modules", ".venv", "venv", "__pycache__"}
# What Unicode's normal forms leave apart: quotes, dashes, and the Cyrillic and Greek letters that look Latin.
_TWINS = str.maketrans(
    "\u2018\u2019\u02bc\u201c\u201d\u2010\u2012\u2013\u2014\u2212\u0430\u0435\u043e\u0440\u0441\u0443\u0445\u0456\u03bf",
    "'''\"\"-----aeopcyxio",
)


def check_exists(bench: Workbench, real: Path, path: str) -> None:
    try:
        real.stat()
    except FileNotFoundError:
        if real.is_relative_to(bench.root) and (near := _nearest(bench, real)):
            raise ToolError(f"{path!r} does not exist. Did you mean {_spelled(bench, near, real)}") from None
        raise


def twin_note(bench: Workbench, real: Path) -> str:
    """For a file that is about to be created beside one whose path looks the same."""
    twins = [twin for twin in _respelled(bench, real, typos=False) if twin != real]
    return f" Another file has nearly this path. Did you mean {_spelled(bench, twins, real)}" if twins else ""


def _nearest(bench: Workbench, real: Path) -> list[Path]:
    if twins := _respelled(bench, real, typos=False):
        return twins
    name = _looks(real.name)
    elsewhere = [path for path in islice(_entries(bench), SEARCHED_ENTRIES) if _looks(path.name) == name][:200]
    near = dict.fromkeys([*_respelled(bench, real, typos=True), *elsewhere])
    wanted = str(real.relative_to(bench.root))[-300:]
    return sorted(near, key=lambda path: -_likeness(str(path.relative_to(bench.root)), wanted))[:SHOWN]


def _respelled(bench: Workbench, real: Path, *, typos: bool) -> list[Path]:
    """Follows the path from the workspace down, taking the closest names wherever one is missing."""
    found = [bench.root]
    for part in real.relative_to(bench.root).parts:
        found = [match for folder in found for match in _closest(bench, folder, part, typos=typos)][:SHOWN]
    return found


def _closest(bench: Workbench, folder: Path, name: str, *, typos: bool) -> list[Path]:
    if folder.is_symlink():
        return []
    if os.path.lexists(folder / name):
        return [folder / name]
    wanted, names = _looks(name), {entry.name: _looks(entry.name) for entry in _children(bench, folder)}
    close = [wanted]
    if typos and wanted not in names.values():
        # Without their extensions, or every short name would be close to every other of its kind.
        stem, some = Path(wanted).stem, islice(names.values(), COMPARED_NAMES)
        close = [each for each in some if _likeness(Path(each).stem, stem) >= 0.75]
        close.sort(key=lambda each: -_likeness(each, wanted))
    return [folder / each for key in dict.fromkeys(close[:SHOWN]) for each, looks in names.items() if looks == key]


def _entries(bench: Workbench) -> Iterator[Path]:
    pending = deque([bench.root])
    while pending:
        for entry in _children(bench, pending.popleft()):
            yield (path := Path(entry.path))
            if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                pending.append(path)


def _children(bench: Workbench, folder: Path) -> list[os.DirEntry[str]]:
    hidden = set(map(str, bench.hidden))
    with suppress(OSError), os.scandir(folder) as entries:
        shown = (each for each in islice(entries, SEARCHED_ENTRIES) if each.name != ".git" and each.path not in hidden)
        return sorted(shown, key=lambda entry: entry.name)
    return []


def _looks(name: str) -> str:
    """The same for names that differ only in case, accents, invisible characters or the form of a character."""
    if not name.isascii():
        letters = unicodedata.normalize("NFKD", name.casefold()).translate(_TWINS)
        name = "".join(letter for letter in letters if unicodedata.category(letter) not in ("Mn", "Cf"))
    return re.sub(r"\s+", " ", name.lower()).strip()


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()


def _spelled(bench: Workbench, near: list[Path], real: Path) -> str:
    """With JSON's escapes, which show a difference that the eye would miss, and which the model can send back."""
    names = " or ".join(json.dumps(str(path.relative_to(bench.root))) for path in near)
    wanted = str(real.relative_to(bench.root))
    if wanted.isascii() and "\\u" not in names:
        return f"{names}?"
    return f"{names}? You wrote {json.dumps(wanted)}. Both are shown with JSON's escapes, which you can use in path."
