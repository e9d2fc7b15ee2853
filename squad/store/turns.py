"""What a worker does with the one turn that it holds. Every write is fenced by the lease's token."""

import secrets
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, TypedDict

from squad.core.blobs import Blob
from squad.core.reports import FinishReason, Report, Usage
from squad.store.captions import Caption
from squad.store.codec import ClaimedSession, from_usage, to_claimed_session, to_report
from squad.store.connection import Connection
from squad.store.packing import pack
from squad.store.patches import Revision
from squad.store.spans import Tracer
from squad.store.ticker import Ticker
from squad.store.transcripts import read_messages
from squad.store.values import commit

Json = dict[str, Any]


class Lease(TypedDict):
    session: str
    token: str


def new_lease(session: str, task: str) -> Lease:
    """The token names the Celery task, so that Flower can tell from the store which of its tasks are running."""
    return Lease(session=session, token=f"{secrets.token_hex(8)}:{task}")


def task_of(token: str) -> str | None:
    return token.partition(":")[2] or None


class Actor(Lease):
    """An agent's tool call, which its place in the transcript identifies across crashes."""

    position: int


class Failure(TypedDict):
    reason: FinishReason
    error: str


class CheckResult(TypedDict):
    command: str
    passed: bool
    exit_status: int | None
    output: str
    could_start: bool


class Checkpoint(NamedTuple):
    """An isolated session's files after a step."""

    tree: str
    layer: Blob
    patch: Revision
    summary: str

    def stored(self) -> Json:
        names = {"layer": self.layer.digest, "link": self.patch.blob.digest, "patch_chain": self.patch.chain}
        return {"tree": self.tree, "summary": self.summary} | names


class Claim(NamedTuple):
    session: ClaimedSession
    messages: list[Json]
    is_gated: bool = False
    caption: Caption | None = None


class Recorded(NamedTuple):
    news: list[Json]
    """Messages and steers that now follow the recorded ones."""
    ended: Report | None
    """Set when the worker no longer holds the turn."""
    is_gated: bool
    """Whether the next model call must ask for admission."""
    is_watched: bool


class Turns:
    def __init__(self, connection: Connection) -> None:
        self._run = connection.run
        self._commit = partial(commit, connection)
        self.ticker = Ticker(connection)

    async def claim(
        self, lease: Lease, *, worker: str, lease_seconds: float, lane: str, sent: int, tracer: Tracer | None = None
    ) -> Claim | None:
        """Takes the next session of the lane's queue, whichever the lease names, and makes the lease name that one."""
        lease_ms = round(lease_seconds * 1000)
        result, page = await self._run(
            "claim", lease=lease, worker=worker, lease_ms=lease_ms, lane=lane, sent=sent, tracer=tracer
        )
        if "session" not in result:
            return None
        lease["session"] = result["session"]["id"]
        caption = Caption.of(result["session"] | {"session": lease["session"], "lead": result.get("lead", {})})
        try:
            session = to_claimed_session(result["session"])
        except ValueError:
            # Left alone, the turn would be claimed again each time that its lease ran out.
            error = "This worker cannot read the session, which a newer release may have started. Upgrade the workers."
            await self.release(lease, Failure(reason="error", error=error))
            return None
        return Claim(session, await self._messages(lease, 0, result["length"], page), result["gated"], caption)

    async def prepare(self, lease: Lease, model: str, system: Blob, events: Sequence[Json]) -> None:
        await self._commit(
            "prepare", values=[system.data], lease=lease, model=model, system=system.digest, events=events
        )

    async def change_model(self, lease: Lease, model: str, compaction: str, events: Sequence[Json]) -> None:
        await self._run("change_model", lease=lease, model=model, compaction=compaction, events=events)

    async def fix_files(self, lease: Lease, files: str) -> str:
        """Returns the files to start from: these, unless another attempt was first."""
        result, _ = await self._run("fix_files", lease=lease, files=files)
        return str(result["files"])

    async def attach(self, lease: Lease, blobs: Sequence[Blob]) -> None:
        await self._commit(
            "attach", values=[blob.data for blob in blobs], lease=lease, digests=[blob.digest for blob in blobs]
        )

    async def begin_call(self, lease: Lease) -> None:
        await self._run("begin_call", lease=lease)

    async def record(
        self,
        lease: Lease,
        position: int,
        messages: Sequence[Json],
        *,
        events: Sequence[Json] = (),
        open_calls: Sequence[Json] = (),
        usage: Usage | None = None,
        text: str | None = None,
        tool_returned: bool = False,
        answered: bool = False,
        failure: Failure | None = None,
        files: Checkpoint | None = None,
        compaction: str | None = None,
        output: str | None = None,
        mismatch: str | None = None,
        has_check: bool = False,
    ) -> Recorded:
        result, page = await self._commit(
            "record",
            *map(pack, messages),
            values=[files.layer.data, files.patch.blob.data] if files else [],
            lease=lease,
            position=position,
            events=events,
            open=open_calls,
            usage=usage and from_usage(usage),
            text=text or None,
            tool_returned=tool_returned,
            answered=answered,
            failure=failure,
            files=files and files.stored(),
            compaction=compaction,
            output=output,
            mismatch=mismatch,
            has_check=has_check or None,
        )
        ended = to_report(result["report"]) if "report" in result else None
        news = await self._messages(lease, position + len(messages), result["length"], page) if page else []
        return Recorded(news, ended, result.get("gated", False), "watched" in result)

    async def _messages(self, lease: Lease, first: int, length: int, page: list[bytes]) -> list[Json]:
        return await read_messages(partial(self._run, lease=lease), lease["session"], first, length, page)

    async def protect(self, lease: Lease, baseline: Blob) -> None:
        await self._commit("protect", values=[baseline.data], lease=lease, digest=baseline.digest)

    async def checked(
        self, lease: Lease, result: CheckResult, *, preview: str, feedback: str, error: str, most_failures: int
    ) -> Report:
        """A failure gives the model `feedback`, or if it is the last that is allowed, ends the turn with `error`."""
        known = {name: value for name, value in result.items() if value is not None}
        texts = {"preview": preview, "feedback": feedback, "error": error}
        reply, _ = await self._run("checked", lease=lease, result=known, most_failures=most_failures, **texts)
        return to_report(reply["report"])

    async def notice(self, lease: Lease, events: Sequence[Json], *, attempts: int | None = None) -> None:
        await self._run("notice", lease=lease, events=events, attempts=attempts)

    async def release(self, lease: Lease, failure: Failure | None = None) -> Report:
        """Fail the turn; or end it, if it was stopped; or else hand it to another worker."""
        result, _ = await self._run("release", lease=lease, failure=failure)
        return to_report(result["report"])

    async def postpone(self, lease: Lease, seconds: float, note: str) -> Report:
        result, _ = await self._run("release", lease=lease, delay_ms=round(seconds * 1000), note=note)
        return to_report(result["report"])
