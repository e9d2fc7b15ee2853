"""Finds sessions through the indexes that lua/shared/indexes.lua keeps."""

import base64
import hashlib
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from squad.core.queries import SessionPage, SessionQuery
from squad.core.reports import Report
from squad.store.connection import Connection
from squad.store.reports import load_reports

INDEXED_ENTRIES = 32
"""Metadata with more entries than this gets no index for each, so that storing or deleting it stays quick."""

_MANY_ENTRIES = "many"
_REPORTS_IN_A_SCRIPT = 200
_END_OF_TIME = 10**13 - 1


def indexed_metadata(stored: str | None) -> str:
    """A session's `indexed` field, for its stored metadata."""
    digests = entry_digests(json.loads(stored)) if stored else []
    return " ".join(digests) if len(digests) <= INDEXED_ENTRIES else _MANY_ENTRIES


def fingerprint(metadata: Mapping[str, Any]) -> str:
    """What filters know archived metadata by, if indexes would take too much room: a mark for each entry."""
    return "".join(map(_mark, entry_digests(metadata)))


def _mark(digest: str) -> str:
    """48 bits. Among ten million entries, one search in 28 million finds one that it should not."""
    return " " + base64.b64encode(bytes.fromhex(digest[:12])).decode()


async def find(connection: Connection, query: SessionQuery) -> SessionPage:
    reports: list[Report] = []
    cursor, entries = query.cursor, entry_digests(query.metadata or {})
    until = _place(query.until) if query.until else str(_END_OF_TIME)
    while len(reports) < query.limit:
        result, _ = await connection.run(
            "find",
            groups=_index_groups(query, entries),
            marks=list(map(_mark, entries)),
            tree=query.tree,
            # Lua knows the case of ASCII only, and sees a task as JSON.
            pieces=re.findall(r"[!#-.0-\[\]-~]+", query.search.lower()) if query.search else None,
            since=_place(query.since) if query.since else "0",
            below=min(cursor or until, until),
            count=min(query.limit - len(reports), _REPORTS_IN_A_SCRIPT),
            patches=query.patches,
        )
        page = await load_reports(connection, result["reports"])
        # The script alone judges metadata that the archive has cut short, and is exact about it.
        cut = {fields["id"] for fields in result["reports"] if "cut_metadata" in fields}
        reports += [report for report in page if _passes(report, query, set(() if report.id in cut else entries))]
        if (cursor := result.get("cursor")) is None:
            break
    return SessionPage(reports=reports, next_cursor=cursor)


def _index_groups(query: SessionQuery, entries: list[str]) -> list[list[str]]:
    """A match is in at least one index of every group."""
    names = {"conversation": query.conversation, "label": query.label, "preset": query.preset}
    groups = [
        *([f"metadata:{digest}", f"metadata:{_MANY_ENTRIES}", "fingerprints"] for digest in entries[:INDEXED_ENTRIES]),
        *([f"{field}:{name}"] for field, name in names.items() if name is not None),
        *([["roots"]] if query.roots else []),
    ]
    # Together, the indexes of all the statuses hold every session.
    if not groups or query.status is not None or query.settled is not None:
        groups.append([f"status:{status}" for status in query.statuses])
    return groups


def _passes(report: Report, query: SessionQuery, entries: set[str]) -> bool:
    """The script also returns what no index can rule out: sessions with much metadata, or all before the migration."""
    return (
        report.status in query.statuses
        and query.conversation in (None, report.conversation)
        and query.label in (None, report.label)
        and query.preset in (None, report.preset)
        and not (query.roots and report.parent)
        and (not query.search or _has_words(report, query.search))
        and (not entries or entries <= set(entry_digests(report.metadata)))
    )


def _has_words(report: Report, search: str) -> bool:
    text = f"{report.id} {report.label} {report.task}".lower()
    return all(word in text for word in search.lower().split())


def entry_digests(metadata: Mapping[str, Any]) -> list[str]:
    """One for each entry. Equal values have the same one, so 1.0 is 1 and the order of keys does not count."""
    plain = json.loads(json.dumps(metadata), parse_float=_whole_if_possible)
    return [hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:24] for entry in plain.items()]


def _whole_if_possible(text: str) -> float:
    return int(number) if (number := float(text)).is_integer() else number


def _place(moment: datetime) -> str:
    """Sorts after the places of sessions that were created before the moment, and before all others."""
    milliseconds = -((datetime.fromtimestamp(0, UTC) - moment) // timedelta(milliseconds=1))
    return f"{min(max(milliseconds, 0), _END_OF_TIME):013}"
