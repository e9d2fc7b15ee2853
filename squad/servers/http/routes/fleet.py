"""The server, the fleet behind it, and the presets and skills on offer."""

import asyncio
from typing import Literal

from fastapi import Request

from squad.catalog import Preset, Skill
from squad.client.shared_client import Queue
from squad.core.queries import Grouping, Spending
from squad.core.reports import Record
from squad.core.version import __version__
from squad.monitoring.doctor import examine
from squad.servers.http.routes.common import Day, Shared, new_router
from squad.store.fleet import WorkerInfo

router = new_router("fleet")


class Server(Record):
    version: str
    read_only: bool
    """Whether the caller's token can only read."""
    is_local: bool
    cwd: str
    roots: list[str]
    """The workspace roots: the directories that requests may name."""
    redis: bool
    """Whether Redis answers and takes writes. If not, `problem` says why."""
    problem: str | None


class Finding(Record):
    check: str
    status: Literal["ok", "warning", "problem"]
    text: str
    remedy: str | None


class Diagnosis(Record):
    healthy: bool
    findings: list[Finding]


@router.get("/server")
async def server(shared: Shared, request: Request) -> Server:
    """It answers promptly even when Redis does not."""
    squad, problem = shared.squad(), await shared.problem()
    return Server(
        version=__version__,
        read_only=request.state.read_only,
        is_local=squad.is_local,
        cwd=str(squad.cwd),
        roots=[*map(str, shared.roots)],
        redis=problem is None,
        problem=problem,
    )


@router.get("/workers")
async def workers(shared: Shared) -> list[WorkerInfo]:
    """Those that are alive now."""
    return await shared.squad().workers()


@router.get("/queues")
async def queues(shared: Shared) -> list[Queue]:
    """Those with a worker or with work."""
    return await shared.queues()


@router.get("/usage")
async def usage(
    shared: Shared, by: Grouping = "day", since: Day | None = None, until: Day | None = None
) -> list[Spending]:
    """What model calls used. Days are in UTC, and `until` is the first that does not count."""
    return await shared.squad().usage(by, since=since, until=until)


@router.get("/diagnostics")
async def diagnostics(shared: Shared) -> Diagnosis:
    """What `squad doctor` finds."""
    found = await asyncio.to_thread(examine, await shared.squad().diagnostics())
    findings = [Finding(check=check, **finding._asdict()) for check, finding in found]
    return Diagnosis(healthy=all(finding.status != "problem" for finding in findings), findings=findings)


@router.get("/presets")
async def list_presets(shared: Shared) -> list[Preset]:
    return await shared.squad().presets()


@router.get("/presets/{name:name}")
async def get_preset(shared: Shared, name: str) -> Preset:
    return await shared.squad().preset(name)


@router.get("/skills")
async def list_skills(shared: Shared) -> list[Skill]:
    return await shared.squad().skills()


@router.get("/skills/{name:name}")
async def get_skill(shared: Shared, name: str) -> Skill:
    return await shared.squad().skill(name)
