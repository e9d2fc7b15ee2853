"""What stays in Redis of an archived report's long fields, for listings to show."""

import json
from operator import itemgetter
from typing import NamedTuple

from squad.core.json_bytes import encode
from squad.store.listing import fingerprint
from squad.store.reports import Fields

LONG_FIELDS = ("first_message", "text", "error", "output", "check", "attempts", "metadata", "patch")

_ROOM_BYTES = 1150
"""For a summary, and what lets filters find it. The rest of a session's 4 kB goes to its stub and other keys."""
_INDEXED_ENTRIES = 3
_INDEX_BYTES = 160
_WIDTHS = (400, 200, 100, 50, 25)
_SHORT_BYTES = 100
"""So much of a task, which is searched, or of a metadata value is never cut."""
_MORE = {"…": "…"}


class Summary(NamedTuple):
    fields: Fields
    """They are `shortened` unless the whole report can be made from them."""
    fingerprint: str
    """Empty if its metadata keeps its indexes."""


def summary(report: Fields) -> Summary:
    """The widest that fits. Only if none does are the longest entries of its metadata left out."""
    entries = json.loads(report.get("metadata", "{}"))
    marks = fingerprint(entries) if len(entries) > _INDEXED_ENTRIES else ""
    room = _ROOM_BYTES - len(marks) - _INDEX_BYTES * (1 if marks else len(entries))
    # The label stays whole, and names an index too.
    room -= 2 * len(report["label"].encode())
    for width in _WIDTHS:
        shown = {name: value if _size(value) <= max(width, _SHORT_BYTES) else "…" for name, value in entries.items()}
        if _size(kept := _summary(report, width, entries, shown)) <= room:
            return Summary(kept, marks)
    room -= _size(_summary(report, width, entries, _MORE))
    return Summary(_summary(report, width, entries, _shortest(shown, room)), marks)


def _shortest(entries: Fields, room: int) -> Fields:
    sizes = {name: _size(_as_json({name: value})[1:]) - 2 for name, value in entries.items()}
    kept = dict(entries)
    for name, size in sorted(sizes.items(), key=itemgetter(1)):
        if (room := room - size) < 0:
            del kept[name]
    return kept if len(kept) == len(entries) else kept | _MORE


def _summary(report: Fields, width: int, entries: Fields, shown_entries: Fields) -> Fields:
    task = json.loads(report["first_message"])["content"]
    kept: Fields = {name: _cut(report[name], width) for name in ("text", "error") if name in report}
    if "output" in report and _size(report["output"]) <= width:
        kept["output"] = report["output"]
    if shown_entries != entries:
        kept |= {"metadata": _as_json(shown_entries), "cut_metadata": "1"}
    elif "metadata" in report:
        kept["metadata"] = report["metadata"]
    is_whole = all(kept.get(name) == report.get(name) for name in ("text", "error", "output", "metadata"))
    kept["first_message"] = encode({"content": (shown := _cut(task, max(width, _SHORT_BYTES)))}).decode()
    if "check" in report:
        check = json.loads(report["check"])
        cut = {name: _cut(check[name], width // 4) for name in ("command", "output") if name in check}
        kept["check"] = encode(check | cut).decode()
    if "attempts" in report:
        kept["attempt_models"] = "[]"
    if report["delegated"] != "{}":
        kept["delegated"] = report["delegated"]
    if not is_whole or shown != task or report.keys() & {"patch", "check", "attempts"}:
        kept["shortened"] = "1"
    return kept


def _as_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


def _size(value: object) -> int:
    return len(encode(value))


def _cut(text: str, most_bytes: int) -> str:
    """Measured as JSON, in which one character can take six bytes."""
    shown = text[:most_bytes]
    while _size(shown) > most_bytes + 2:
        shown = shown[: len(shown) * 9 // 10]
    return text if shown == text else f"{shown}…"
