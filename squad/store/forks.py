"""A session's past, as a fork needs it. lua/shared/past.lua says how a fork shares it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from squad.core.blobs import Blob
from squad.core.messages import Message
from squad.core.reports import Budget
from squad.store.codec import NANODOLLARS, ClaimedSession, to_claimed_session
from squad.store.connection import Connection
from squad.store.transcripts import read_messages
from squad.store.turns import Lease
from squad.store.values import commit


class Stretch(NamedTuple):
    """The part of a transcript that one session's lists hold."""

    session: str
    start: int
    end: int
    is_isolated: bool
    layers: list[str]
    moments: list[dict[str, Any]]
    """Each has `at`, the transcript's length then, and one of `layer`, `compaction` and `cut_short`."""


class Original(NamedTuple):
    session: ClaimedSession
    messages: list[Message]
    stretches: list[Stretch]
    preset: str
    options: dict[str, Any]
    """Those of `start` that are not in its spec."""
    has_completed: bool


@dataclass(frozen=True, kw_only=True)
class Fork:
    """What `Sessions.start` stores besides, if the new session is a fork."""

    original: str
    step: int
    past: Sequence[tuple[str, int, int]]
    """Sessions, and how many of the messages and layers of each are the fork's too."""
    messages: Sequence[Message]
    note_for_later: Message | None
    """It goes before the first message that the fork is sent."""
    system: str | None
    compaction: dict[str, Any]
    model_since: int
    tree: str | None
    events: Sequence[dict[str, Any]]
    protected: str | None = None

    def stored(self) -> dict[str, Any]:
        past = [{"session": id, "messages": messages, "layers": layers} for id, messages, layers in self.past]
        fields = {name: value for name, value in vars(self).items() if name != "messages"} | {
            "past": json.dumps(past),
            "length": sum(messages for _, messages, _ in self.past),
            "note_for_later": self.note_for_later and json.dumps(self.note_for_later),
            "compaction": json.dumps(self.compaction) if self.compaction else None,
        }
        return {name: value for name, value in fields.items() if value is not None}


class Forks:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._run = connection.run

    async def original(self, session: str) -> Original:
        result, page = await self._run("read_past", session=session)
        fields, given, stretches, start = result["session"], result["options"], [], 0
        for each in result["stretches"]:
            end = start + each["messages"]
            moments = [moment for moment in map(json.loads, each["moments"]) if moment["at"] <= end]
            stretches.append(Stretch(each["session"], start, end, each["isolated"], list(each["layers"]), moments))
            start = end
        kind, _, name = given.get("mailbox", "").partition(":")
        options = {
            "label": given["label"],
            "timeout": float(given["timeout"]) / 1000 if "timeout" in given else None,
            "budget": _to_budget(result["limits"]) if "limits" in result else None,
            "metadata": json.loads(given.get("metadata", "null")),
            "notify_parent": "notifies" in given,
            "inbox": name if kind == "inbox" else None,
            "stream": "streams" in given,
            "priority": given.get("priority", "normal"),
        }
        transcript = await read_messages(self._run, fields["id"], 0, result["length"], page)
        has_completed = fields["status"] == "completed"
        return Original(to_claimed_session(fields), transcript, stretches, fields["preset"], options, has_completed)

    async def keep_patch(self, lease: Lease, patch: Blob, summary: str) -> None:
        await commit(
            self._connection, "keep_patch", values=[patch.data], lease=lease, digest=patch.digest, summary=summary
        )


def _to_budget(limits: dict[str, float]) -> Budget:
    counts = {name: int(limits[name]) for name in ("tokens", "requests") if name in limits}
    return Budget(usd=limits["nanodollars"] / NANODOLLARS if "nanodollars" in limits else None, **counts)
