"""A project's rule files, such as AGENTS.md, as the model is given them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from squad.catalog.project import project_folders
from squad.core.limits import TOOL_OUTPUT_CHARACTERS
from squad.core.tool import ToolError, parse_arguments
from squad_workers.agent.transcript import Call
from squad_workers.sandbox.mounts import is_within, real
from squad_workers.tools.scan import open_exactly, printable

_NAMES = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".clinerules", ".github/copilot-instructions.md")
_NOT_RULES = {"workflows", "hooks", "skills"}
"""What else Cline keeps in `.clinerules/`."""
_CHARACTERS = 2 * TOOL_OUTPUT_CHARACTERS
_MOST_FILES = 100
_IMPORT_DEPTH = 5
_WORDS_OF_A_COMMAND = 100
_CODE = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|`[^`\n]*`", re.MULTILINE | re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |[^\s\0])+)")


class Rule(NamedTuple):
    name: str
    """Relative to the working directory, since a checkout's own path changes."""
    text: str
    problem: str | None = None
    """For the user, with the path and line."""

    @property
    def section(self) -> str:
        return f"# The project's {self.name}\n\n{self.text}"


class RuleFiles:
    """Every method but `paths_of` blocks."""

    def __init__(self, directory: Path, hidden: Sequence[Path] = ()) -> None:
        self._directory, self._hidden = directory, hidden

    def opening(self) -> list[Rule]:
        """Those from the top of the repository down to the working directory."""
        return self._rules(project_folders(self._directory), lambda rule: False)

    def on_the_way_to(self, paths: Iterable[str], is_known: Callable[[Rule], bool]) -> list[Rule]:
        """Those of the sub-folders that hold the paths."""
        folders: set[Path] = set()
        for path in paths:
            with suppress(ValueError):
                inner = real(self._directory / path).relative_to(self._directory)
                if "node_modules" not in inner.parts:
                    folders.update(self._directory / each for each in (inner, *inner.parents)[:-1])
        return self._rules(sorted(filter(os.path.isdir, folders)), is_known)

    @staticmethod
    def paths_of(call: Call) -> list[str]:
        """Any word of a command may be one."""
        try:
            arguments = parse_arguments(call.arguments)
        except ToolError:
            return []
        path, command = arguments.get("path"), arguments.get("command")
        words = re.findall(r"[\w./@+-]+", command)[:_WORDS_OF_A_COMMAND] if isinstance(command, str) else []
        return [path[:4096]] if isinstance(path, str) else [word[:4096] for word in words]

    def _rules(self, folders: Iterable[Path], is_known: Callable[[Rule], bool]) -> list[Rule]:
        rules: list[Rule] = []
        seen: set[Path] = set()
        texts: set[str] = set()
        room = _CHARACTERS
        for file in (file for folder in folders for file in _files_in(folder)):
            for rule in self._with_imports(file, seen, 0):
                if rule.text in texts or not rule.text:
                    continue
                texts.add(rule.text)
                room -= len(rule.text)
                if room < 0:
                    problem = f"{rule.name}:1: It is left out, as the rules exceed {_CHARACTERS:,} characters."
                    rule = Rule(rule.name, "[There is no room for it here. Read the file.]", problem)
                if not is_known(rule):
                    rules.append(rule)
        return rules

    def _with_imports(self, file: Path, seen: set[Path], depth: int) -> Iterator[Rule]:
        target, name = real(file), printable(os.path.relpath(file, self._directory))
        if target in seen or len(seen) >= _MOST_FILES:
            return
        if not self._may_read(target):
            seen.add(target)
            yield _left_out(name, "It is outside the project, or private.")
        elif os.path.isfile(target):
            seen.add(target)
            yield (rule := _read(target, name))
            for path in _IMPORT.findall(_CODE.sub("", rule.text)) if depth < _IMPORT_DEPTH else ():
                path = path.replace("\\ ", " ").rstrip(".,;:!?)*")
                if path.startswith("~/"):
                    yield _left_out(printable(path), "It is outside the project, or private.")
                else:
                    yield from self._with_imports(target.parent / path, seen, depth + 1)

    def _may_read(self, target: Path) -> bool:
        """Git's own files are private too: a remote's address may hold a token."""
        top = project_folders(self._directory)[0]
        if not target.is_relative_to(top) or is_within(target, self._hidden):
            return False
        return not any(part.casefold() == ".git" for part in target.relative_to(top).parts)


def _files_in(folder: Path) -> Iterator[Path]:
    for path in (folder / name for name in _NAMES):
        if os.path.isdir(path) and not os.path.islink(path):
            for parent, folders, names in os.walk(path):
                folders[:] = sorted(set(folders) - _NOT_RULES)
                yield from (Path(parent, name) for name in sorted(names) if re.fullmatch(r"(?i)[^.].*\.(md|txt)", name))
        elif os.path.isdir(path):
            yield from sorted(path.glob("*.md"))[:_MOST_FILES]
        elif os.path.exists(path):
            yield path


def _read(file: Path, name: str) -> Rule:
    try:
        with open(str(file), encoding="utf-8-sig", errors="replace", opener=open_exactly) as stream:
            text, is_cut = stream.read(TOOL_OUTPUT_CHARACTERS), bool(stream.read(1))
    except OSError as error:
        return _left_out(name, f"It cannot be read: {error.strerror}.")
    if "\0" in text:
        return _left_out(name, "It is not UTF-8 text. Save it as UTF-8.")
    before, damaged, _ = text.partition("\ufffd")
    line = before.count("\n") + 1
    problem = f"{name}:{line}: Some characters are not UTF-8, and are lost. Save it as UTF-8." if damaged else None
    return Rule(name, text.strip() + ("\n[Cut. Use read_file for the rest.]" if is_cut else ""), problem)


def _left_out(name: str, why: str) -> Rule:
    return Rule(name, f"[{name} is left out. {why}]", f"{name}:1: This rule file is left out. {why}")
