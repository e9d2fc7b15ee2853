"""The rights that squad needs of a Redis user.

Redis checks each command of a script only when it gets there, and undoes nothing. So a user who lacks one right would
leave half a change behind, and all of them are checked before a connection's first write.
"""

import asyncio
from collections.abc import Sequence

from redis.asyncio import ConnectionPool
from redis.exceptions import NoPermissionError, ResponseError

from squad.store.silence import SILENCE_SECONDS

Command = tuple[str, ...]

READING_SCRIPTS = {
    *("conversation", "edits", "events", "find", "fleet", "get", "keyed", "list", "list_asks", "list_handoffs"),
    *("missing_blobs", "read_blob", "read_handoff", "read_message", "read_past", "settled", "spending", "steers"),
    *("transcript", "whereabouts", "workspace", "count_replies", "latest_events", "transcript_page"),
    "archive_state",
    *("read_piece", "list_held", "list_turns"),
}
"""A user who may only read can run these."""

_KEY = "squad:nothing"
# By the number of arguments after the key, which Redis checks before it looks at rights.
_KEY_COMMANDS = {
    0: "DEL EXISTS GET HGETALL HKEYS LLEN RPOP SCARD SMEMBERS SPOP UNLINK ZCARD ZPOPMIN",
    1: "HDEL HEXISTS HGET HMGET LINDEX LPUSH RPUSH SADD SET SISMEMBER SREM ZRANK ZREM ZSCORE",
    2: "HINCRBY HINCRBYFLOAT HSET HSETNX LRANGE ZADD ZRANGE ZRANGEBYSCORE ZREMRANGEBYSCORE ZREVRANGE",
}
EVERYONES: tuple[Command, ...] = (
    *((name, _KEY, *"0" * count) for count, names in _KEY_COMMANDS.items() for name in names.split()),
    ("LMOVE", _KEY, _KEY, "LEFT", "LEFT"),
    ("TIME",),
    ("PING",),
    ("EVALSHA", "0" * 40, "0"),
    ("SCRIPT", "LOAD", ""),
    ("SUBSCRIBE", "squad:on-events:nothing"),
    ("UNSUBSCRIBE",),
    *(("PUBLISH", f"squad:on-{topic}:nothing", "") for topic in ("settled", "endings", "events", "steers", "stop")),
    ("PUBLISH", "squad:celery:nothing", ""),
)


def workers_commands(db: int) -> tuple[Command, ...]:
    """Celery subscribes to a pattern, which Redis allows only to a user who has that very one, or all channels."""
    return (*EVERYONES, ("BRPOP", _KEY, "1"), ("PSUBSCRIBE", f"squad:celery:/{db}.celery.pidbox"))


class MissingRightsError(NoPermissionError):
    def __init__(self, rules: Sequence[str]) -> None:
        super().__init__(" ".join(rules))


def lack(rules: str) -> str:
    return (
        f"lacks the rights `{rules}`, so squad writes nothing. "
        f"Grant them with `ACL SETUSER NAME {rules}`, or in the user's access rules on a managed Redis."
    )


async def missing(pool: ConnectionPool, commands: Sequence[Command]) -> list[str]:
    """The ACL rules to add. Redis judges a command as it is queued in a transaction, which is then dropped unrun."""
    async with asyncio.timeout(SILENCE_SECONDS):
        connection = await pool.get_connection()  # type: ignore[no-untyped-call]
        try:
            # By itself, because without it the others would run.
            await connection.send_command("MULTI")
            try:
                await connection.read_response()
            except NoPermissionError:
                return ["+@transaction"]
            await connection.send_packed_command(connection.pack_commands(commands), False)
            rules = []
            for command in commands:
                try:
                    await connection.read_response()
                except NoPermissionError as error:
                    rules.append(_rule(command, str(error)))
                except ResponseError:
                    pass  # Redis is full, say, which it tells only a user who has the right.
            return list(dict.fromkeys(rules))
        finally:
            # This drops the transaction, and needs no right.
            await connection.disconnect(nowait=True)
            await pool.release(connection)


def _rule(command: Command, refusal: str) -> str:
    if "to run" in refusal:
        return "+script|load" if command[0] == "SCRIPT" else f"+{command[0].lower()}"
    return "&*" if command[0].endswith(("PUBLISH", "SUBSCRIBE")) else "~squad:*"


class Rights:
    """Checks once, however many tasks ask at the same time, and again after a refusal."""

    def __init__(self, pool: ConnectionPool) -> None:
        self._pool = pool
        self._check: asyncio.Task[list[str]] | None = None
        self._are_whole = False

    async def require(self) -> None:
        if self._are_whole:
            return
        if self._check is None or self._check.done():
            self._check = asyncio.create_task(missing(self._pool, EVERYONES))
            # Its callers may all have been cancelled by the time that it fails.
            self._check.add_done_callback(lambda check: check.cancelled() or check.exception())
        if rules := await asyncio.shield(self._check):
            raise MissingRightsError(rules)
        self._are_whole = True

    def doubt(self) -> None:
        self._are_whole = False
