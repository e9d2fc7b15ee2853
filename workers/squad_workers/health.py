"""A container's health check: is this host's worker renewing its leases? It loads neither Celery nor LiteLLM."""

import asyncio
import socket
import sys

import click

from squad.config.settings import Settings
from squad.core.errors import SettingsError, SquadError
from squad.store.address import Address
from squad.store.fleet import WorkerInfo
from squad.store.store import Store


async def _live_workers() -> list[WorkerInfo]:
    url = Settings.load().hub_url()
    if not url:
        raise SettingsError("The health check needs the worker's Redis. Set SQUAD_REDIS_URL.")
    store = Store(Address.parse(url), patience=0)
    try:
        return (await store.fleet.state()).workers
    finally:
        await store.close()


def _is_here(worker: WorkerInfo, pid: int | None) -> bool:
    host, its_pid, _ = worker.id.rsplit("-", 2)
    return host == socket.gethostname() and pid in (None, int(its_pid), worker.supervision and worker.supervision.pid)


def _shortfall(workers: list[WorkerInfo], pid: int | None) -> str | None:
    """A supervisor that is draining has no need of all its workers."""
    places = [worker.supervision for worker in workers if worker.supervision and not worker.draining]
    for place in places:
        present = len({other.number for other in places if other.pid == place.pid})
        if pid in (None, place.pid) and present < place.processes:
            return f"Only {present} of the {place.processes} workers of process {place.pid} are serving"
    return None


@click.command()
@click.option("--pid", type=int, help="Which worker or supervisor, on a host that has several.")
def main(pid: int | None) -> None:
    """Exit with 0 if this host's worker has reached Redis within a lease and can write to its home, or else 1.

    Under a supervisor, that must be true of each of its workers.
    """
    try:
        workers = asyncio.run(_live_workers())
    except SquadError as error:
        sys.exit(f"squad: {error}")
    here = [worker for worker in workers if _is_here(worker, pid)]
    if not here:
        which = "No worker" if pid is None else f"No worker with process id {pid}"
        sys.exit(f"squad: {which} on {socket.gethostname()} has reached Redis within a lease. Look in its log.")
    if shortfall := _shortfall(here, pid):
        sys.exit(f"squad: {shortfall}. Look in its log.")
    for worker in here:
        if worker.problem:
            sys.exit(f"squad: {worker.problem}")


if __name__ == "__main__":
    main()
