"""What stays in Redis of an archived report's long fields, for listings to show."""

import json

from squad.core.json_bytes import encode
from squad.store.listing import entry_digests
from squad.store.reports import Fields

LONG_FIELDS = ("first_message", "text", "error", "output", "check", "attempts", "metadata", "patch")

_ROOM_BYTES = 1000
_WIDTHS = (400, 200, 100, 50)


def summary(report: Fields) -> Fields:
    """The widest that fits. It is `shortened` unless the whole report can be made from it."""
    # The label stays whole, and names an index too.
    room = _ROOM_BYTES - 2 * len(report["label"].encode())
    for width in _WIDTHS:
        if len(encode(kept := _summary(report, width))) <= room:
            break
    return kept


def _summary(report: Fields, width: int) -> Fields:
    task = json.loads(report["first_message"])["content"]
    kept: Fields = {name: _cut(report[name], width) for name in ("text", "error") if name in report}
    if "output" in report and len(encode(report["output"])) <= width:
        kept["output"] = report["output"]
    if "metadata" in report:
        kept |= _metadata(report["metadata"], width)
    is_whole = all(kept.get(name) == report.get(name) for name in ("text", "error", "output", "metadata"))
    kept["first_message"] = encode({"content": (shown := _cut(task, width))}).decode()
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


def _metadata(stored: str, width: int) -> Fields:
    """A long value gives way to its digest, by which a filter still knows it."""
    entries = json.loads(stored)
    long = {name: value for name, value in entries.items() if len(json.dumps(value)) > width}
    if not long:
        return {"metadata": stored}
    return {"metadata": json.dumps(entries | dict.fromkeys(long, "…")), "cut_entries": " ".join(entry_digests(long))}


def _cut(text: str, most_bytes: int) -> str:
    """Measured as JSON, in which one character can take six bytes."""
    shown = text[:most_bytes]
    while len(encode(shown)) > most_bytes + 2:
        shown = shown[: len(shown) * 9 // 10]
    return text if shown == text else f"{shown}…"
