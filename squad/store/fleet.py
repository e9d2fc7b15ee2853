"""The workers as a whole: who is alive, what waits for them, and the sweep that any of them runs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from squad.core.reports import Record
from squad.store.captions import Caption
from squad.store.connection import Connection
from squad.store.turns import Lease, task_of

_CORRECTIONS = 1000
_WHEREABOUTS_IN_A_SCRIPT = 100
_LEASES_IN_A_SCRIPT = 400


class Supervision(Record):
    """A worker's place under `squad worker --processes`."""

    pid: int
    """The supervisor's."""
    number: int
    processes: int


class WorkerInfo(Record):
    id: str
    version: str
    queues: tuple[str, ...]
    routes: tuple[str, ...]
    """Names of providers, never their keys."""
    concurrency: int = 0
    sandbox: bool = False
    sandbox_backend: str | None = None
    """`bubblewrap` or `Landlock`. None without a sandbox, and from the first release, which had only bubblewrap."""
    problem: str | None = None
    """Why it cannot do all its work, such as a home that takes no files."""
    celery_name: str | None = None
    """What Flower and the `celery` command call it."""
    draining: bool = False
    """It was told to shut down, and is handing its turns over."""
    supervision: Supervision | None = None


class Backlog(NamedTuple):
    depth: int = 0
    age_seconds: float = 0


class FleetState(NamedTuple):
    workers: list[WorkerInfo]
    queued: dict[str, Backlog]
    unsettled: dict[str, int]
    running: int
    delayed: int
    counters: dict[str, int]
    """Running totals: `turns <finish reason>`, `recoveries`, `nanodollars`, `unpriced` and the counts of a `Usage`."""
    format: int | None = None
    """None until something has been stored."""

    @property
    def queues(self) -> list[str]:
        """Those with a worker or with work."""
        return sorted({queue for worker in self.workers for queue in worker.queues} | self.unsettled.keys())


class Whereabouts(NamedTuple):
    """Of a session's latest turn."""

    caption: Caption
    status: str
    ending: str | None
    """Its finish reason, which is known from the moment that it is told to stop."""
    worker: str | None
    task: str | None
    """The Celery task that runs it. Like `worker`, None once the lease has run out."""
    started: float | None
    """When a worker first took it."""


class Survey(NamedTuple):
    found: dict[str, Whereabouts | None]
    """None stands for a session that was deleted."""
    more: bool


class Renewal(NamedTuple):
    lost: list[str]
    stopped: list[str]


class Sweep(NamedTuple):
    more: bool
    expired: list[str]


class Fleet:
    def __init__(self, connection: Connection) -> None:
        self._run, self._pages = connection.run, connection.pages

    async def heartbeat(self, worker: WorkerInfo, leases: Sequence[Lease], lease_seconds: float) -> Renewal:
        info = worker.model_dump_json().encode()
        same = {"worker": worker.id, "queues": worker.queues, "lease_ms": round(lease_seconds * 1000)}
        lost: list[str] = []
        stopped: list[str] = []
        for first in range(0, len(leases) or 1, _LEASES_IN_A_SCRIPT):
            result, _ = await self._run("heartbeat", info, leases=leases[first : first + _LEASES_IN_A_SCRIPT], **same)
            lost += result["lost"]
            stopped += result["stopped"]
        return Renewal(lost, stopped)

    async def leave(self, worker: str) -> None:
        await self._run("leave", worker=worker)

    async def sweep(self, lease_seconds: float, *, recover: bool = True) -> Sweep:
        result, _ = await self._run("sweep", lease_ms=round(lease_seconds * 1000), recover=recover)
        return Sweep(result["more"], list(result["expired"]))

    async def whereabouts(self, session: str) -> Whereabouts | None:
        return (await self._find([session]))[session]

    async def survey(self, believed: Mapping[str, str]) -> Survey:
        """The whereabouts of every running session, and of a batch of those that are not as believed.

        A belief is a status and a turn, as in `queued 2`. A session that is not named is believed to be settled.
        """
        truth: dict[str, str] = {}
        for status in ("running", "waiting", "queued"):
            truth |= {session: f"{status} {turn}" for session, turn in (await self._turns_with(status)).items()}
        held = dict.fromkeys(map(bytes.decode, (await self._run("list_held")).raw))
        wrong = [id for id in {**truth, **believed} if id not in held and believed.get(id) != truth.get(id)]
        return Survey(await self._find([*held, *wrong[:_CORRECTIONS]]), len(wrong) > _CORRECTIONS)

    async def state(self) -> FleetState:
        result, workers = await self._run("fleet")
        queued: dict[str, Backlog] = {}
        for lane, waiting in result["lanes"].items():
            queue = lane.partition(":")[0]
            other = queued.get(queue, Backlog())
            queued[queue] = Backlog(other.depth + waiting["depth"], max(other.age_seconds, waiting["age_ms"] / 1000))
        unsettled = {queue: int(count) for queue, count in result["unsettled"].items()}
        counters = {counter: int(float(total)) for counter, total in result["counters"].items()}
        live = [WorkerInfo.model_validate_json(worker) for worker in workers]
        running, delayed = result["running"], result["delayed"]
        return FleetState(live, queued, unsettled, running, delayed, counters, result.get("format"))

    async def _turns_with(self, status: str) -> dict[str, str]:
        pages = self._pages("list_turns", status=status, after="")
        return {session: turn async for result, _ in pages for session, turn in result["turns"].items()}

    async def _find(self, sessions: Sequence[str]) -> dict[str, Whereabouts | None]:
        found: dict[str, Whereabouts | None] = {}
        for first in range(0, len(sessions), _WHEREABOUTS_IN_A_SCRIPT):
            result, _ = await self._run("whereabouts", sessions=sessions[first : first + _WHEREABOUTS_IN_A_SCRIPT])
            found |= {id: _to_whereabouts(each) if each else None for id, each in result["sessions"].items()}
        return found


def _to_whereabouts(found: Mapping[str, Any]) -> Whereabouts:
    return Whereabouts(
        Caption.of(found),
        found["status"],
        found.get("stop") or found.get("finish_reason"),
        found.get("worker"),
        task_of(found.get("owner", "")),
        int(found["started"]) / 1000 if "started" in found else None,
    )
