"""One preset or skill file, with typed access to its keys."""

import re
from pathlib import Path
from typing import Any

from squad.catalog import frontmatter, keys
from squad.catalog.entries import BrokenFileError, Problem
from squad.core import limits

NULLS = ("", "~", "null")
_FLAGS = dict.fromkeys(("true", "yes", "on"), True) | dict.fromkeys(("false", "no", "off"), False)
# A rule such as `Bash(git add:*, git diff:*)` is one item.
_ITEM = re.compile(r"[^\s,;(]+(?:\s*\([^)]*\)?)?")


def read_text(path: Path | str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.TEXT_BYTES + 1)
    except OSError as error:
        raise BrokenFileError(1, f"The file cannot be read: {error.strerror}.") from None
    if len(data) > limits.TEXT_BYTES:
        raise BrokenFileError(1, f"The file is larger than the limit of {limits.TEXT_BYTES // limits.MIB} MiB.")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BrokenFileError(
            data.count(b"\n", 0, error.start) + 1, "The file is not UTF-8. Save it as UTF-8."
        ) from None
    if "\0" in text:
        raise BrokenFileError(1, "The file is not text. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


class Document:
    """Keys are asked for in their canonical form. A value that cannot be understood raises BrokenFileError."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings, self.body = frontmatter.split(read_text(path))
        self.warnings: list[Problem] = []
        self._by_key: dict[str, list[frontmatter.Setting]] = {}
        for setting in self.settings:
            self._by_key.setdefault(keys.canonical(setting.key), []).append(setting)

    def get(self, key: str) -> frontmatter.Setting | None:
        if key not in self._by_key:
            return None
        first, *repeats = self._by_key[key]
        for repeat in repeats:
            if repeat.value != first.value:
                raise BrokenFileError(repeat.line, f"{repeat.key} contradicts line {first.line}. Keep one of them.")
        return first

    def warn(self, line: int, message: str) -> None:
        self.warnings.append(Problem(path=str(self.path), line=line, message=message, severity="warning"))

    def word(self, key: str) -> str | None:
        """A one-line value, or None if it is absent or empty."""
        setting = self.get(key)
        if setting is None or setting.value in NULLS:
            return None
        if not isinstance(setting.value, str) or not setting.value.strip().isprintable():
            raise BrokenFileError(setting.line, f"{setting.key} must be one line of text.")
        return setting.value.strip() or None

    def name(self, default: str) -> str:
        name = self.word("name") or default
        if len(name) > limits.NAME_CHARACTERS or not name.isprintable():
            setting = self.get("name")
            message = f"The name must be 1 to {limits.NAME_CHARACTERS} printable characters."
            raise BrokenFileError(setting.line if setting else 1, message)
        return name

    def description(self) -> str:
        for setting in self._by_key.get("description", ()):
            if isinstance(setting.value, str):
                return setting.value.strip()
            self.warn(setting.line, "The description is not text, and is ignored. Put it in quotes.")
        return ""


def as_flag(value: Any, line: int, what: str) -> bool:
    if not isinstance(value, str) or value.lower() not in _FLAGS:
        raise BrokenFileError(line, f"{what} must be true or false.")
    return _FLAGS[value.lower()]


def as_names(setting: frontmatter.Setting) -> list[str]:
    """The items of a YAML list, or of a string that has commas or spaces between them."""
    values = setting.value if isinstance(setting.value, list) else [setting.value]
    if not all(isinstance(value, str) for value in values):
        raise BrokenFileError(setting.line, f"{setting.key} must be a list of names.")
    items = _ITEM.findall(",".join(value for value in dict.fromkeys(values) if value not in NULLS))
    return list(dict.fromkeys(item.strip("\"'") for item in items))
