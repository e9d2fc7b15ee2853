"""What can be seen of a run from outside."""

from dataclasses import dataclass, field
from typing import NamedTuple

from squad.core.checks import CHECK_TRIES


class Ending(NamedTuple):
    status: str
    error: str | None = None
    checks: tuple = ()
    """Whether each check in the turn passed. None is a pass after which the model went on."""

    @property
    def is_out_of_tries(self):
        return self.status == "failed" and self.checks.count(False) == CHECK_TRIES

    @property
    def is_given_up(self):
        return self.status == "failed" and "times in a row while it ran this turn" in (self.error or "")


class Delivery(NamedTuple):
    id: str
    session: str
    text: str
    acknowledged: bool


@dataclass
class Session:
    id: str
    name: str
    parent: str | None
    status: str
    endings: list
    transcript: list
    workers_lost: int = 0


@dataclass
class Evidence:
    # From the plan
    planned: set = field(default_factory=set)
    cancelled: set = field(default_factory=set)
    guarded: set = field(default_factory=set)
    """The names of the roots under which each command needs approval."""
    checked: dict = field(default_factory=dict)
    """For the name of each root with a check, the side effect that it needs to pass, if any."""
    # From the client
    approved: set = field(default_factory=set)
    """The side effects for which an approval was sent."""
    denied: set = field(default_factory=set)
    accepted: dict = field(default_factory=dict)
    """For each root's name, the follow-ups for which `message` returned."""
    revived: list = field(default_factory=list)
    """The roots that got a follow-up once they were archived."""
    archived: list = field(default_factory=list)
    waits: list = field(default_factory=list)
    producer_errors: list = field(default_factory=list)
    deliveries: list = field(default_factory=list)
    sessions: list = field(default_factory=list)
    # From the model server, the workspace and the receiver of traces
    requests: list = field(default_factory=list)
    effects: list = field(default_factory=list)
    spans: dict = field(default_factory=dict)
    """For each session's id, how many different spans of turns came."""
