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
    return host == socket.gethostname() and pid in (None, int(its_pid))


@click.command()
@click.option("--pid", type=int, help="Which worker, on a host that has several.")
def main(pid: int | None) -> None:
    """Exit with 0 if this host's worker has reached Redis within a lease and can write to its home, or else 1."""
    try:
        workers = asyncio.run(_live_workers())
    except SquadError as error:
        sys.exit(f"squad: {error}")
    here = [worker for worker in workers if _is_here(worker, pid)]
    if not here:
        which = "No worker" if pid is None else f"No worker with process id {pid}"
        sys.exit(f"squad: {which} on {socket.gethostname()} has reached Redis within a lease. Look in its log.")
    for worker in here:
        if worker.problem:
            sys.exit(f"squad: {worker.problem}")


if __name__ == "__main__":
    main()
