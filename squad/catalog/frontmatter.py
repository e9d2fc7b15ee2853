"""Splits a file into settings and a body.

Many real files are not valid YAML, because their description is free prose. Those are read one key at a time, so that
the prose cannot spoil the keys around it.
"""

import re
import textwrap
from dataclasses import dataclass
from typing import Any

from squad.catalog import keys
from squad.catalog.entries import BrokenFileError
from squad.core.limits import shorten

_FENCE = re.compile(r"^-{3,}[^\S\n]*$", re.MULTILINE)
_OPENING = re.compile(r"\s*-{3,}[^\S\n]*$", re.MULTILINE)
_KEY = re.compile(r"""["']?([A-Za-z][\w-]*)["']?\s*:(.*)""")
_TOOL_LIST = re.compile(r"\s*((dis)?allowed[-_]?)?tools\s*[:=]", re.IGNORECASE)
_HEADER_LINES = 20
_DEEPEST_NESTING = 20


@dataclass(frozen=True)
class Setting:
    key: str
    """As the file spells it."""
    value: Any
    """Strings, lists and dicts only, so that `name: no` and `model: 4.10` stay as written."""
    line: int


def split(text: str) -> tuple[list[Setting], str]:
    opening = _OPENING.match(text)
    if not opening:
        _refuse_stray_tool_list(text)
        return [], text.strip()
    first_line = text.count("\n", 0, opening.end()) + 1
    closing = _FENCE.search(text, opening.end())
    if not closing:
        raise BrokenFileError(first_line, "The frontmatter never ends. Put a --- line after its last key.")
    header = textwrap.dedent(text[opening.end() : closing.start()])
    settings = _as_yaml(header, first_line)
    return _key_by_key(header, first_line) if settings is None else settings, text[closing.end() :].strip()


def _refuse_stray_tool_list(text: str) -> None:
    """Taking a misplaced header for prose would grant the default tools in place of the listed ones."""
    lines = text.split("\n", _HEADER_LINES)[:_HEADER_LINES]
    fenced = any(_FENCE.match(line) for line in lines)
    for number, line in enumerate(lines, 1):
        if _TOOL_LIST.match(line) and (fenced or line.startswith(("tools", "allowed", "disallowed"))):
            raise BrokenFileError(number, "This tool list is outside the frontmatter. Begin the file with a --- line.")


def _as_yaml(text: str, first_line: int) -> list[Setting] | None:
    """The top-level keys, repeats included, or None unless `text` is a YAML mapping."""
    import yaml

    loader_class = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    try:
        # Composing recurses in C, where deep nesting would end the process.
        depth = 0
        for event in yaml.parse(text, loader_class):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST_NESTING:
                return None
        loader: Any = loader_class(text)
        root = loader.get_single_node()
        if not isinstance(root, yaml.MappingNode):
            return None
        return [
            Setting(loader.construct_scalar(key), loader.construct_object(value), first_line + key.start_mark.line)
            for key, value in root.value
        ]
    except yaml.YAMLError:
        return None


def _key_by_key(header: str, first_line: int) -> list[Setting]:
    blocks: list[tuple[str, int, list[str]]] = []
    for number, line in enumerate(header.split("\n"), first_line):
        in_prose = bool(blocks) and keys.canonical(blocks[-1][0]) == "description"
        match = _KEY.match(line)
        if match and (not in_prose or keys.is_recognised(match[1])):
            blocks.append((match[1], number, [match[2].strip()]))
        elif _TOOL_LIST.match(line) and not (in_prose and blocks[-1][2][0].startswith(("|", ">"))):
            raise BrokenFileError(number, "This tool list is not a key. Write it unindented, as `tools: ...`.")
        elif blocks and (in_prose or not line[:1].isalpha()):
            blocks[-1][2].append(line)
        elif line.strip() and not line.lstrip().startswith("#"):
            raise BrokenFileError(number, f"Expected `key: value` or the closing ---, not {shorten(line, 40)!r}.")
    return [_setting(key, number, "\n".join(lines)) for key, number, lines in blocks]


def _setting(key: str, line: int, text: str) -> Setting:
    parsed = _as_yaml(f"{key}: {text}", line)
    if parsed and len(parsed) == 1:
        return parsed[0]
    if keys.canonical(key) in keys.PRESET - {"description"} and text.strip() != "*":
        raise BrokenFileError(
            line, f"The value of {key} is not valid YAML. Check its quotes, brackets and indentation."
        )
    return Setting(key, text.strip(), line)
