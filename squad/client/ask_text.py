"""An ask as a person reads it, on a terminal or in an MCP host.

A heading is squad's own and starts at the margin. Every line that a model had a hand in stands behind a bar.
"""

import difflib
import json
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from squad.core.asks import Ask

BAR = "  │ "
_CONTINUED = "  ┆ "
"""In front of the rest of a line that was too long, so that a real line break can be told from ours."""
_TAB = "→   "
# Python counts these as printable, yet they show as nothing: fillers, variation selectors and the like.
_BLANK = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)


class Part(NamedTuple):
    heading: str
    text: str


def lines(ask: Ask, agent: str, wrap: Callable[[str], list[str]] = lambda line: [line]) -> Iterator[str]:
    """Nothing is cut. `wrap` breaks a long line, whose rest a terminal would otherwise put at the margin."""
    for heading, text in (Part("Agent", agent), *_parts(ask)):
        yield heading
        for line in text.split("\n"):
            first, *rest = wrap(spelled_out(line)) or [""]
            yield BAR + first
            yield from (_CONTINUED + piece for piece in rest)


def spelled_out(line: str) -> str:
    """With an escape for each character that would not show, or would drive a terminal."""
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line.replace("\t", _TAB))
    return _BLANK.sub(lambda found: ascii(found[0])[1:-1], printable)


def chosen(ask: Ask, typed: str) -> str:
    """An option's number stands for the option, unless it is an option itself."""
    by_number = {str(number): option for number, option in enumerate(ask.options, 1)}
    return typed if typed in ask.options else by_number.get(typed, typed)


def _parts(ask: Ask) -> Iterator[Part]:
    if ask.kind == "question":
        yield Part("Question", ask.text)
        yield from (Part(f"Option {number}", option) for number, option in enumerate(ask.options, 1))
        return
    yield Part("Directory", ask.directory) if ask.directory else Part("Directory, isolated", "a checkout of its own")
    rest = dict(ask.arguments)
    if ask.tool == "run_command" and isinstance(rest.get("command"), str):
        if reason := rest.pop("reason", None):
            yield Part("Its reason", str(reason))
        yield Part("Command", rest.pop("command"))
        # The ask's own text says what these two would come to on its worker.
        rest = {name: value for name, value in rest.items() if name not in ("hosts", "unsandboxed")}
    elif ask.tool == "edit_file" and all(isinstance(rest.get(name), str) for name in ("path", "old_text", "new_text")):
        yield Part("File to edit", rest.pop("path"))
        yield Part("Change", _diff(rest.pop("old_text"), rest.pop("new_text")))
    elif ask.tool == "write_file" and all(isinstance(rest.get(name), str) for name in ("path", "content")):
        yield Part("File to create, or to replace whole", rest.pop("path"))
        yield Part("Its new content", _diff("", rest.pop("content")))
    if rest:
        yield Part("Arguments", json.dumps(rest, indent=2, ensure_ascii=False))
    # Last, where no length of text can push it off the screen.
    yield Part("What you would allow", ask.text)


def _diff(old: str, new: str) -> str:
    before, after = (text.split("\n") if text else [] for text in (old, new))
    changed = list(difflib.unified_diff(before, after, lineterm="", n=len(before)))[3:]
    return "\n".join(changed)
