"""The program behind list_files and search: a `Request` as JSON on stdin, the answer on stdout.

It is run by its path and imports nothing from squad, so that it starts quickly.
"""

import errno
import json
import os
import re
import signal
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

SNIFF_BYTES = 8000
PIECE_CHARACTERS = 8 * 1024 * 1024
SHOWN_CHARACTERS = 400
NOTE_CHARACTERS = 3000
GLOB_ALTERNATIVES = 256
# Ends both pattern and path, so that a pattern matches an entry itself and not also everything below it.
END = "\0"


class Request(NamedTuple):
    root: str
    start: str
    glob: str | None
    regex: str | None
    characters: int
    seconds: float
    hidden: list[str]


class Rule(NamedTuple):
    """One line of gitignore syntax, for the paths under `base`."""

    base: str
    regex: re.Pattern[str]
    negated: bool
    folders_only: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        return (is_folder or not self.folders_only) and bool(self.regex.search(path[len(self.base) :] + END))


def parse_rule(folder: str, line: str) -> Rule:
    line = line if line.endswith("\\ ") else line.rstrip()
    body = line.removesuffix("/")
    pattern = GitIgnoreSpecPattern(body + ("/*" if body.endswith("/**") else "") + END)
    if not body or not isinstance(pattern.regex, re.Pattern):
        raise ValueError("it can match nothing")
    return Rule(os.path.join(folder, ""), pattern.regex, not pattern.include, line.endswith("/"))


def read_rules(folder: str, name: str = ".gitignore") -> list[Rule]:
    """Like git, this passes over comments, lines that make no sense, and a file that is a symlink."""
    rules, file = [], Path(folder, name)
    with suppress(OSError):
        if file.is_file() and not file.is_symlink():
            for line in file.read_text("utf-8-sig", "surrogateescape").split("\n"):
                with suppress(ValueError, re.error):
                    rules.append(parse_rule(folder, line))
    return rules


def inherited_rules(root: Path, start: Path) -> list[Rule]:
    """From the top of the repository, or else of the workspace, down to the parent of `start`."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    rules: list[Rule] = []
    for folder in reversed(start.parents):
        if folder.is_relative_to(top):
            rules = rules_within(str(folder), rules)
    return rules


def rules_within(folder: str, outer: list[Rule]) -> list[Rule]:
    if os.path.exists(os.path.join(folder, ".git")):
        outer = read_rules(folder, ".git/info/exclude")
    return outer + read_rules(folder)


def is_ignored(rules: list[Rule], path: str, is_folder: bool) -> bool:
    return next((not rule.negated for rule in reversed(rules) if rule.matches(path, is_folder)), False)


def expand_braces(glob: str) -> Iterator[str]:
    if group := re.search(r"\{([^{}]*,[^{}]*)\}", glob):
        for choice in group[1].split(","):
            yield from expand_braces(glob[: group.start()] + choice + glob[group.end() :])
    else:
        yield glob


def parse_glob(request: Request) -> list[Rule]:
    """A glob may be written from the folder that is scanned or from the workspace."""
    glob = (request.glob or "*").removeprefix("!").removeprefix(request.root + "/")
    glob = re.sub(r"^\./", "/", re.sub("^#", r"\\#", glob)) + ("**" if glob.endswith("/") else "")
    globs = list(islice(expand_braces(glob), GLOB_ALTERNATIVES + 1))
    if len(globs) > GLOB_ALTERNATIVES:
        raise ValueError(f"it has over {GLOB_ALTERNATIVES} alternatives")
    folder = request.start if os.path.isdir(request.start) else os.path.dirname(request.start)
    return [parse_rule(base, each) for base in {request.root, folder} for each in globs]


class Scan:
    def __init__(self, request: Request) -> None:
        self.request = request
        self.globs = parse_glob(request)
        self.regex = re.compile(request.regex) if request.regex else None
        self.rows: list[str] = []
        self.room = request.characters - NOTE_CHARACTERS
        self.unshown: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()

    def run(self) -> None:
        root, start = Path(self.request.root), Path(self.request.start)
        excluding = (self.request.glob or "").startswith("!")
        for path in self.walk(str(start), inherited_rules(root, start)) if start.is_dir() else [str(start)]:
            if any(glob.matches(path, False) for glob in self.globs) != excluding:
                try:
                    self.visit(path)
                except OSError:
                    self.skipped["unreadable"] += 1
            if self.regex and self.room < 0:
                return

    def walk(self, folder: str, outer: list[Rule]) -> Iterator[str]:
        pending = [(folder, outer)]
        while pending:
            folder, outer = pending.pop()
            rules = rules_within(folder, outer)
            try:
                entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
            except OSError:
                self.skipped["unreadable"] += 1
                continue
            folders = []
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                if (
                    entry.name == ".git"
                    or entry.path in self.request.hidden
                    or is_ignored(rules, entry.path, is_folder)
                ):
                    continue
                if is_folder:
                    folders.append((entry.path, rules))
                elif os.path.isfile(entry.path) and not (entry.is_symlink() and self.leads_outside(entry.path)):
                    yield entry.path
            pending += reversed(folders)

    def leads_outside(self, path: str) -> bool:
        real = Path(os.path.realpath(path))
        return not real.is_relative_to(self.request.root) or any(map(real.is_relative_to, self.request.hidden))

    def visit(self, path: str) -> None:
        name = printable(path[len(self.request.root) :].lstrip("/"))
        real = os.path.realpath(path) if os.path.islink(path) else path
        if real != path and self.leads_outside(real):
            return
        with open(real, encoding="utf-8-sig", errors="replace", opener=open_exactly) as file:
            if b"\0" in os.pread(file.fileno(), SNIFF_BYTES, 0):
                self.skipped["binary or UTF-16"] += 1
            elif self.regex:
                self.search(self.regex, name, iter(lambda: file.readline(PIECE_CHARACTERS), ""))
            elif not self.show(name):
                folder, slash, _ = os.path.relpath(path, self.request.start).partition("/")
                self.unshown[printable(folder)[:60] + slash if slash else "./"] += 1

    def search(self, regex: re.Pattern[str], name: str, pieces: Iterator[str]) -> None:
        number = 1
        for piece in pieces:
            found = regex.search(piece.removesuffix("\n"))
            if found and not self.show(f"{name}:{number}:{excerpt(found)}"):
                return
            number += piece.endswith("\n")

    def show(self, row: str) -> bool:
        self.room -= len(row) + 1
        if self.room >= 0:
            self.rows.append(row)
        return self.room >= 0

    def report(self) -> str:
        notes = []
        if self.unshown:
            folders = ", ".join(f"{folder} ({count})" for folder, count in self.unshown.most_common(30))
            notes.append(f"[{self.unshown.total()} more files, in {folders}. Narrow the path or the pattern.]")
        elif self.room < 0:
            notes.append("[More lines match. Narrow the pattern, the path or the glob.]")
        if self.skipped:
            notes.append(f"[Files skipped: {', '.join(f'{count} {why}' for why, count in self.skipped.items())}.]")
        return "\n".join([*(self.rows or ["No matches. Files in .gitignore are left out."]), *notes])


def open_exactly(real: str, flags: int) -> int:
    """Refuses if part of the path has become a symlink since it was checked. Only Linux can tell for folders."""
    descriptor = os.open(real, flags | os.O_NONBLOCK | os.O_NOFOLLOW)
    link = f"/proc/self/fd/{descriptor}"
    if os.path.islink(link) and os.readlink(link) not in (real, f"{real} (deleted)"):
        os.close(descriptor)
        raise PermissionError(errno.EACCES, "it moved while it was being opened")
    return descriptor


def printable(name: str) -> str:
    return name if name.isprintable() else json.dumps(name)


def excerpt(found: re.Match[str]) -> str:
    line = found.string
    if len(line) <= SHOWN_CHARACTERS:
        return line
    start = max(0, found.start() - SHOWN_CHARACTERS // 4)
    return f"{line[start : start + SHOWN_CHARACTERS]} [Line cut: shown from column {start + 1}.]"


class OutOfTimeError(Exception):
    """Not a TimeoutError, which is an OSError and would count as an unreadable file."""


def give_up(*_: object) -> NoReturn:
    # The alarm that follows is fatal, should this process be stuck with no worker left to kill it.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    raise OutOfTimeError


def answer(request: Request) -> tuple[int, str]:
    try:
        scan = Scan(request)
    except (re.error, ValueError, OverflowError, RecursionError, OutOfTimeError) as error:
        return 1, f"The pattern or glob is not valid: {str(error)[:200]}. Put a backslash before a literal ( [ * or +."
    try:
        scan.run()
    except OutOfTimeError:
        note = f"Stopped after {request.seconds:g} s. Use a simpler pattern or a narrower path."
        return 1, f"{note} Found so far:\n{scan.report()}" if scan.rows else note
    return 0, scan.report()


def main() -> int:
    request = Request(*json.load(sys.stdin))
    signal.signal(signal.SIGALRM, give_up)  # `re` checks for signals as it backtracks.
    signal.setitimer(signal.ITIMER_REAL, request.seconds, 2)
    status, text = answer(request)
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    return status


if __name__ == "__main__":
    sys.exit(main())
