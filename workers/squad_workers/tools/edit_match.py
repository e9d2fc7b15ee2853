"""Finds the places that an edit means, or explains why there are none."""

import difflib
import re
from collections import Counter
from itertools import islice

from squad.core.tool import ToolError
from squad_workers.tools.encodings import HOW_TO_NAME

REPLACEMENTS = 100_000
SHOWN_MATCHES = 20
SHOWN_LINES = 30
SHOWN_CHARACTERS = 300
COMPARED_LINES = 10_000


def find_all(text: str, old: str) -> list[int]:
    starts = [found.start() for found in islice(re.finditer(re.escape(old), text), REPLACEMENTS + 1)]
    if len(starts) > REPLACEMENTS:
        raise ToolError(f"old_text occurs more than {REPLACEMENTS:,} times, so nothing was changed. Use a command.")
    return starts or [find_once(text, old)]


def find_once(text: str, old: str) -> int:
    starts = [text.find(old)]
    if starts[0] < 0:
        raise ToolError(readable(f"old_text is not in the file, so nothing was changed. {explain_miss(text, old)}"))
    while len(starts) <= SHOWN_MATCHES and (start := text.find(old, starts[-1] + 1)) >= 0:
        starts.append(start)
    if len(starts) == 1:
        return starts[0]
    count = f"more than {SHOWN_MATCHES}" if len(starts) > SHOWN_MATCHES else len(starts)
    lines = ", ".join(str(line_number(text, start)) for start in starts[:SHOWN_MATCHES])
    remedy = "Add lines around it until it occurs once, or pass replace_all."
    raise ToolError(f"old_text occurs {count} times, at lines {lines}. {remedy}")


def readable(text: str) -> str:
    return re.sub("[\udc80-\udcff]", "\ufffd", text)


def line_number(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def explain_miss(text: str, old: str) -> str:
    if not old.isascii() and re.search("[\udc80-\udcff]", text):
        return f"The file is not UTF-8, so only its ASCII text can be matched. {HOW_TO_NAME}"
    if (bare := re.sub(r"(?m)^ *\d+\t", "", old)) != old and bare in text:
        return "Leave out the line numbers and the tab after each."
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    first = nearest(lines, wanted)
    if first is None:
        return "Nothing is close to it. Read the file again."
    found = lines[first : first + len(wanted)]
    only_whitespace = squeeze(old) in squeeze("".join(lines[first : first + 2 * len(wanted)]))
    verdict = "It differs only in whitespace from:" if only_whitespace else "The nearest text is:"
    rows = [f"{number}\t{line[:SHOWN_CHARACTERS]}" for number, line in enumerate(found[:SHOWN_LINES], first + 1)]
    return "\n".join([verdict, *rows, first_difference(found, wanted, first + 1)])


def first_difference(found: list[str], wanted: list[str], first: int) -> str:
    """With escapes, because tabs, hard spaces and composed accents look like their twins."""
    for number, (has, wants) in enumerate(zip(found, wanted, strict=False), first):
        if has != wants:
            return f"Line {number} is {has[:SHOWN_CHARACTERS]!a}, but old_text has {wants[:SHOWN_CHARACTERS]!a}."
    return "Check the line breaks at the start and the end of old_text."


def squeeze(text: str) -> str:
    return "".join(text.split())


def nearest(lines: list[str], wanted: list[str]) -> int | None:
    """The start at which most lines agree, whitespace aside; failing that, one line that is much alike."""
    places = {key: place for place, line in reversed(list(enumerate(wanted))) if (key := squeeze(line))}
    if not places:
        return None
    keys = [squeeze(line) for line in lines]
    votes: Counter[int] = Counter()
    for index, key in enumerate(keys):
        if key in places:
            votes[max(0, index - places[key])] += len(key)
    if votes:
        return votes.most_common(1)[0][0]
    longest = max(places, key=len)
    index = next((index for index, key in enumerate(keys) if longest in key), -1)
    if index < 0:
        starts = [key[:100] for key in keys[:COMPARED_LINES]]
        if not (close := difflib.get_close_matches(longest[:100], starts, n=1)):
            return None
        index = starts.index(close[0])
    return max(0, index - places[longest])
