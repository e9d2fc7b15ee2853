"""The ways in which Redis fails for a while and then stops failing, and what to tell someone who waits for it."""

import logging
import re
import time
from typing import NamedTuple

from redis import exceptions as redis_errors

from squad.core.errors import SettingsError, SquadError, StoreError, StoreUnavailableError
from squad.store.address import Address
from squad.store.rights import MissingRightsError, lack

_REPEAT_SECONDS = 30

log = logging.getLogger("squad")


class Outage(NamedTuple):
    state: str
    """Follows "Redis at ADDRESS"."""
    remedy: str
    reconnects: bool = True
    """After a failover the same address may lead to the new primary, but not on the same connection."""


UNREACHABLE = Outage("cannot be reached", "Start it, or correct SQUAD_REDIS_URL.")
FULL = Outage("is out of memory", "Raise its maxmemory, or delete conversations with `squad rm`.", reconnects=False)
LOGIN = Outage("refused the login", "Check the user and password in SQUAD_REDIS_URL.")
RIGHTS = Outage("denies this user a right that squad needs", "`squad doctor` checks the user's rights.")

_FAILOVER = "A failover ends by itself. If this lasts, point SQUAD_REDIS_URL at the primary."
_REPLIES = {
    "OOM": FULL,
    "WRONGPASS|NOAUTH|Protocol error: unauthenticated": LOGIN,
    "NOPERM|ACL failure in script|The user executing the script": RIGHTS,
    "READONLY": Outage("is a read-only replica", _FAILOVER),
    "MASTERDOWN": Outage("is a replica that has lost its primary", _FAILOVER),
    "TRYAGAIN|CLUSTERDOWN|UNBLOCKED": Outage("is being reconfigured", _FAILOVER),
    "NOREPLICAS": Outage("has too few replicas to take writes", "Bring one back, or lower min-replicas-to-write."),
    "MISCONF": Outage("cannot save to its disk", "Free some space there. Its log has the details."),
    "LOADING": Outage("is loading its data", "That ends by itself."),
    "BUSY|Script killed": Outage("is busy with a long script", "If this lasts, send it SCRIPT KILL.", reconnects=False),
    "NOSCRIPT": Outage("keeps forgetting squad's scripts", "Stop whatever sends SCRIPT FLUSH.", reconnects=False),
    "max number of clients": Outage("has too many clients", "Close some, or raise its maxclients."),
}


def diagnose(error: BaseException) -> Outage | None:
    """None for an error that waiting will not cure."""
    if isinstance(error, MissingRightsError):
        return RIGHTS
    if isinstance(error, redis_errors.RedisError):
        # redis-py takes the code off a reply, and Redis 6 puts that of a script's command in the middle of another.
        reply = f"{getattr(error, 'status_code', None) or ''} {error}".strip()
        for start, outage in _REPLIES.items():
            if re.search(rf"(^|^ERR |\d: -?)({start})\b", reply):
                return outage
    if isinstance(error, redis_errors.AuthenticationError | redis_errors.AuthenticationWrongNumberOfArgsError):
        return LOGIN
    if isinstance(error, redis_errors.NoPermissionError):
        return RIGHTS
    if isinstance(error, redis_errors.ConnectionError | redis_errors.TimeoutError | OSError):
        return UNREACHABLE
    return None


def describe(address: Address, error: BaseException) -> str:
    if isinstance(error, MissingRightsError):
        return f"The user of Redis at {address} {lack(str(error))}"
    outage, cause = diagnose(error), " ".join(str(error).split()).rstrip(".") or "no answer"
    if outage is None:
        return f"Redis at {address} refused a request ({cause}). `squad doctor` checks its version and settings."
    if outage is UNREACHABLE:
        return f"Cannot reach Redis at {address} ({cause}). {outage.remedy}"
    return f"Redis at {address} {outage.state}{f' ({cause})' if outage is RIGHTS else ''}. {outage.remedy}"


def explain(address: Address, error: BaseException) -> SquadError:
    outage, text = diagnose(error), describe(address, error)
    if outage in (LOGIN, RIGHTS):
        return SettingsError(text)
    if outage is FULL:
        return StoreUnavailableError(f"{text} Nothing was changed.")
    return StoreUnavailableError(text) if outage else StoreError(text)


class OutageLog:
    """Says what `who` waits for, once in a while however many calls are waiting, and when that is over."""

    def __init__(self, address: Address, who: str) -> None:
        self._address, self._who = address, who
        self._told: dict[Outage | None, float] = {}
        self._is_waiting = False

    def waiting(self, error: BaseException) -> None:
        outage, now = diagnose(error), time.monotonic()
        if now >= self._told.get(outage, 0):
            self._told[outage], self._is_waiting = now + _REPEAT_SECONDS, True
            log.warning("%s are waiting. %s", self._who, describe(self._address, error))

    def over(self) -> None:
        if self._is_waiting:
            self._is_waiting = False
            log.info("%s go through again", self._who)
