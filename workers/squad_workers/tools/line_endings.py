"""Models see and write LF; files keep the line endings that they have."""

import difflib
import re

ENDING = re.compile(r"\r\n|\r|\n")
ALIGNED_LINES = 2000


def unify(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def splice(raw: str, start: int, stop: int, new: str) -> str:
    """Put `new` in place of what `unify(raw)[start:stop]` came from."""
    start, stop = raw_offset(raw, start), raw_offset(raw, stop)
    nearby = ENDING.search(raw, start) or ENDING.search(raw)
    return raw[:start] + with_endings(new, raw[start:stop], nearby[0] if nearby else "\n") + raw[stop:]


def raw_offset(raw: str, offset: int) -> int:
    for pair in re.finditer("\r\n", raw):
        if pair.start() >= offset:
            break
        offset += 1
    return offset


def with_endings(new: str, old: str, usual: str) -> str:
    """A line that stays, or that takes another's place, gets that line's ending."""
    old_endings = ENDING.findall(old)
    if len(set(old_endings)) <= 1:
        return new.replace("\n", usual)
    *lines, last = new.split("\n")
    endings = [usual] * len(lines)
    matcher = difflib.SequenceMatcher(None, ENDING.split(old)[:-1][:ALIGNED_LINES], lines[:ALIGNED_LINES])
    for _, old_start, old_stop, start, stop in matcher.get_opcodes():
        shared = min(old_stop - old_start, stop - start)
        endings[start : start + shared] = old_endings[old_start : old_start + shared]
    return "".join(line + ending for line, ending in zip(lines, endings, strict=True)) + last
