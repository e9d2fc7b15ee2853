"""Models see and write LF; files keep the line endings that they have."""

import difflib
import re
from bisect import bisect_left

ENDING = re.compile(r"\r\n|\r|\n")
ALIGNED_LINES = 2000


def unify(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def splice(raw: str, starts: list[int], length: int, new: str) -> str:
    """Put `new` in place of what the `length` characters at each of `starts` in `unify(raw)` came from."""
    pairs = [pair.start() - index for index, pair in enumerate(re.finditer("\r\n", raw))]
    first = nearby = ENDING.search(raw)
    pieces, done = [], 0
    for offset in starts:
        start, stop = (edge + bisect_left(pairs, edge) for edge in (offset, offset + length))
        if nearby and nearby.start() < start:
            nearby = ENDING.search(raw, start)
        usual = nearby or first
        pieces += [raw[done:start], with_endings(new, raw[start:stop], usual[0] if usual else "\n")]
        done = stop
    return "".join(pieces) + raw[done:]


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
