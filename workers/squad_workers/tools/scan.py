"""The program behind list_files and search: a `Request` as JSON on stdin, the answer on stdout.

It is run by its path and imports nothing from squad, so that it starts quickly.
"""

import errno
import json
import os
import re
import signal
import sys
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple, NoReturn

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

SNIFF_BYTES = 8000
PIECE_CHARACTERS = 8 * 1024 * 1024
SHOWN_CHARACTERS = 400
NOTE_CHARACTERS = 4000
GLOB_ALTERNATIVES = 256
NAMED_AS_LEFT_OUT = 10
# Ends both pattern and path, so that a pattern matches an entry itself and not also everything below it.
END = "\0"


class Query(NamedTuple):
    glob: str | None
    regex: str | None = None
    context: int = 0
    names_only: bool = False
    depth: int | None = None


class Request(NamedTuple):
    root: str
    start: str
    query: Query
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


def spell_out(request: Request) -> list[tuple[str, str]]:
    """Pairs of a folder and a glob, which may be written from the scanned folder or from the workspace."""
    glob = (request.query.glob or "*").removeprefix("!")
    glob = re.sub(rf"^(\.|{re.escape(request.root)})/", "/", re.sub("^#", r"\\#", glob))
    # `src/` means what is in it, but `packages/*/` lists folders, as in a shell.
    if glob.endswith("/") and (request.query.regex or not glob.endswith("*/")):
        glob += "**"
    globs = list(islice(expand_braces(glob), GLOB_ALTERNATIVES + 1))
    if len(globs) > GLOB_ALTERNATIVES:
        raise ValueError(f"it has over {GLOB_ALTERNATIVES} alternatives")
    # Web frameworks name files such as `[id].tsx`.
    globs += [re.sub(r"(?<!\\)[][]", r"\\\g<0>", each) for each in globs if "[" in each]
    folder = request.start if os.path.isdir(request.start) else os.path.dirname(request.start)
    return [(base, each) for base in {request.root, folder} for each in globs]


class Scan:
    def __init__(self, request: Request) -> None:
        self.request, self.query = request, request.query
        globs = spell_out(request)
        self.globs = [parse_rule(base, glob) for base, glob in globs]
        self.is_excluding = (self.query.glob or "").startswith("!")
        self.named = [] if self.is_excluding else [f"{base}/{glob.lstrip('/')}/" for base, glob in globs]
        self.regex = re.compile(self.query.regex) if self.query.regex else None
        self.rows: list[str] = []
        self.room = request.characters - NOTE_CHARACTERS
        self.unshown: Counter[str] = Counter()
        self.skipped: Counter[str] = Counter()
        self.left_out: dict[str, list[str]] = {}
        self.has_left_out_a_match = False

    def run(self) -> None:
        root, start = Path(self.request.root), Path(self.request.start)
        entries = self.walk(str(start), inherited_rules(root, start)) if start.is_dir() else [(str(start), False)]
        for path, is_folder in entries:
            if not self.is_wanted(path, is_folder):
                continue
            if not self.regex:
                self.list_entry(path, is_folder)
            elif not is_folder:
                try:
                    self.search_file(self.regex, path)
                except OSError:
                    self.skipped["unreadable"] += 1
                if self.room < 0:
                    return

    def is_wanted(self, path: str, is_folder: bool) -> bool:
        matches = any(glob.matches(path, is_folder) for glob in self.globs)
        return not (matches or is_folder) if self.is_excluding else matches

    def walk(self, start: str, outer: list[Rule]) -> Iterator[tuple[str, bool]]:
        """Each path, and whether it is a folder. A folder comes just before what it holds."""
        pending = [(start, outer, 0, False)]
        while pending:
            folder, outer, depth, is_link = pending.pop()
            if depth:
                yield folder, True
            if depth == self.query.depth:
                continue
            if is_link:
                self.leave_out("Symlinked folders, not entered", folder, True)
                continue
            rules, folders = rules_within(folder, outer), []
            for entry in self.entries(folder):
                is_folder = entry.is_dir(follow_symlinks=False)
                ignored = is_ignored(rules, entry.path, is_folder)
                if ignored and not any(glob.startswith(entry.path + "/") for glob in self.named):
                    self.leave_out("Left out, as git ignores them", entry.path, is_folder)
                elif os.path.isdir(entry.path) if entry.is_symlink() else is_folder:
                    folders.append((entry.path, [] if ignored else rules, depth + 1, not is_folder))
                elif os.path.isfile(entry.path):
                    yield entry.path, False
            pending += reversed(folders)

    def entries(self, folder: str) -> Iterator[os.DirEntry[str]]:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            self.skipped["unreadable"] += 1
            return
        for entry in entries:
            is_private = entry.name == ".git" or entry.path in self.request.hidden
            if not (is_private or (entry.is_symlink() and self.leads_outside(entry.path))):
                yield entry

    def leave_out(self, why: str, path: str, is_folder: bool) -> None:
        matches = self.is_wanted(path, is_folder)
        self.has_left_out_a_match |= matches and not self.regex
        if is_folder or matches:
            self.left_out.setdefault(why, []).append(self.name(path) + "/" * is_folder)

    def name(self, path: str) -> str:
        return printable(path.removeprefix(self.request.root + "/"))

    def leads_outside(self, path: str) -> bool:
        real = Path(os.path.realpath(path))
        return not real.is_relative_to(self.request.root) or any(map(real.is_relative_to, self.request.hidden))

    def list_entry(self, path: str, is_folder: bool) -> None:
        if not self.show(self.name(path) + "/" * is_folder):
            folder, slash, _ = os.path.relpath(path, self.request.start).partition("/")
            self.unshown[printable(folder)[:60] + "/" if slash or is_folder else "./"] += 1

    def search_file(self, regex: re.Pattern[str], path: str) -> None:
        real = os.path.realpath(path) if os.path.islink(path) else path
        if real != path and self.leads_outside(real):
            return
        with open(real, encoding="utf-8-sig", errors="replace", opener=open_exactly) as file:
            pieces = iter(lambda: file.readline(PIECE_CHARACTERS), "")
            if b"\0" in os.pread(file.fileno(), SNIFF_BYTES, 0):
                self.skipped["binary or UTF-16"] += 1
            elif not self.query.names_only:
                self.search(regex, self.name(path), pieces)
            elif any(regex.search(piece.removesuffix("\n")) for piece in pieces):
                self.show(self.name(path))

    def search(self, regex: re.Pattern[str], name: str, pieces: Iterator[str]) -> None:
        """As in grep, a line of context has dashes for colons, and `--` parts the groups."""
        context, number, last_match = self.query.context, 1, 0
        before: deque[str] = deque(maxlen=context)
        for piece in pieces:
            line = piece.removesuffix("\n")
            if found := regex.search(line):
                if context and self.rows and (not last_match or number - last_match > 2 * context + 1):
                    self.show("--")
                if not all(map(self.show, [*before, f"{name}:{number}:{excerpt(line, found.start())}"])):
                    return
                before.clear()
                last_match = number
            elif context:
                is_after = last_match and number - last_match <= context
                (self.show if is_after else before.append)(f"{name}-{number}-{excerpt(line, 0)}")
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
            notes.append(f"[{self.unshown.total()} more, in {folders}. Narrow the path or the pattern.]")
        elif self.room < 0:
            notes.append("[More lines match. Narrow the pattern, the path or the glob.]")
        if self.skipped:
            notes.append(f"[Files skipped: {', '.join(f'{count} {why}' for why, count in self.skipped.items())}.]")
        if not self.rows or self.has_left_out_a_match:
            for why, names in self.left_out.items():
                shown = sorted(names, key=lambda name: name.count("/", 0, -1))[:NAMED_AS_LEFT_OUT]
                more = f" and {len(names) - len(shown)} more" if len(names) > len(shown) else ""
                notes.append(f"[{why}: {', '.join(shown)[:400]}{more}. To look at one, give it as path.]")
        return "\n".join([*(self.rows or ["No matches."]), *notes])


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


def excerpt(line: str, column: int) -> str:
    if len(line) <= SHOWN_CHARACTERS:
        return line
    start = max(0, column - SHOWN_CHARACTERS // 4)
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
    root, start, query, *bounds = json.load(sys.stdin)
    request = Request(root, start, Query(*query), *bounds)
    signal.signal(signal.SIGALRM, give_up)  # `re` checks for signals as it backtracks.
    signal.setitimer(signal.ITIMER_REAL, request.seconds, 2)
    status, text = answer(request)
    signal.setitimer(signal.ITIMER_REAL, 0)
    sys.stdout.buffer.write(text.encode(errors="replace"))
    return status


if __name__ == "__main__":
    sys.exit(main())
