"""Holds what the store derives from its sessions, the indexes and the sums of usage, to the sessions themselves."""

import json
from collections import Counter, defaultdict

from squad.core.queries import SessionQuery
from tests.store.raw import under

USAGE = ("requests", "input_tokens", "output_tokens", "cached_tokens", "nanodollars", "unpriced")


def every_page(play, **filters):
    """The ids that a query finds, through all its pages."""
    ids, cursor = [], None
    while True:
        query = SessionQuery.checked(cursor=cursor, **filters)
        page = play.run(play.store.sessions.find(query))
        ids += [report.id for report in page.reports]
        if (cursor := page.next_cursor) is None:
            return ids
        assert len(page.reports) == query.limit


def check_indexes(keys):
    expected = defaultdict(set)
    for id, stored in under(keys, "session:").items():
        names = [f"{field}:{stored[field]}" for field in ("conversation", "preset", "label", "status")]
        names += [f"metadata:{digest}" for digest in stored["indexed"].split()]
        for name in names + ["roots"] * ("parent" not in stored):
            expected[name].add(f"{int(stored['created']):013}{id}")
    assert {name: set(places) for name, places in under(keys, "index:").items()} == expected


def check_usage(keys):
    """The fleet's counters, like the ledger, outlive the sessions."""
    sessions, below = under(keys, "session:"), defaultdict(Counter)
    for stored in sessions.values():
        ancestor = stored
        while ancestor := sessions.get(ancestor.get("parent")):
            below[ancestor["id"]] += _usage(stored)
    for id, stored in sessions.items():
        assert _usage(json.loads(stored.get("delegated", "{}"))) == below[id]
    ledger = under(keys, "ledger:")
    rows = [_usage(json.loads(row)) for day in ledger.values() for row in day.values()]
    assert sum(rows, Counter()) == _usage(keys.get("counters", {}))
    assert set(ledger) == set(keys.get("days", ()))


def _usage(fields):
    return Counter({name: int(fields.get(name, 0)) for name in USAGE})
