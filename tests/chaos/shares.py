"""Who got a free slot before whom. It looks at the first wait of each tree, by Redis's own clock."""

from datetime import datetime
from itertools import permutations
from typing import NamedTuple

_RANKS = {"low": 0, "normal": 1, "high": 2}


class Wait(NamedTuple):
    name: str
    conversation: str
    priority: str
    since: datetime
    until: datetime


def first_wait(report, events, priority):
    """None, if it was cancelled before it got a slot."""
    changes = [event for event in events if event.type == "status"]
    if [change.status for change in changes[:2]] != ["queued", "running"]:
        return None
    return Wait(report.task, report.conversation, priority, changes[0].at, changes[1].at)


def ahead_by_priority(waits):
    return {later.name for earlier, later in _overtakings(waits) if _RANKS[later.priority] > _RANKS[earlier.priority]}


def ahead_by_share(waits):
    return {
        later.name
        for earlier, later in _overtakings(waits)
        if later.priority == earlier.priority and later.conversation != earlier.conversation
    }


def out_of_order(waits):
    for earlier, later in _overtakings(waits):
        if (later.priority, later.conversation) == (earlier.priority, earlier.conversation):
            yield f"{later.name} went before {earlier.name}, of the same conversation and priority"


def _overtakings(waits):
    return [(a, b) for a, b in permutations(waits, 2) if a.since < b.since and a.until > b.until]
