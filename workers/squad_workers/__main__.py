"""What `squad worker` and local mode run."""

import asyncio
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from squad.config import sandboxes
from squad.config.home import check_writable
from squad.config.settings import Settings, split_commas
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError, SquadError
from squad.sessions.plan import check_queue
from squad.store.broker import DEFAULT_QUEUE
from squad.store.fleet import Supervision
from squad.store.rights import lack
from squad.store.store import Store
from squad_workers.extensions.registry import configured
from squad_workers.runtime import logs
from squad_workers.runtime.redis_address import store_address
from squad_workers.runtime.supervisor import Supervisor, follow_supervisor

# A Redis that answers, if only to say that it is loading or busy, is worth waiting for.
_START_SECONDS = 24 * 3600


async def _check_store() -> None:
    """A worker outlasts any later outage, but a Redis that was never there is more likely a wrong setting."""
    store = Store(store_address(), patience=_START_SECONDS)
    try:
        if rules := await store.connection.missing_rights():
            raise SettingsError(f"The Redis user {lack(' '.join(rules))}")
        await store.fleet.state()
    finally:
        await store.close()


@contextmanager
def _exiting_on_errors() -> Iterator[None]:
    try:
        yield
    except SquadError as error:
        click.echo(f"squad: {error}", err=True)
        sys.exit(2)


@click.command()
@click.option("--concurrency", type=click.IntRange(1, 10_000))
@click.option("--queues", default=DEFAULT_QUEUE)
@click.option("--processes", type=click.IntRange(1, 1000))
@click.option("--place", type=(int, int), hidden=True, help="From a supervisor: this worker's number, and of how many.")
def main(concurrency: int | None, queues: str, processes: int | None, place: tuple[int, int] | None) -> None:
    with _exiting_on_errors():
        settings = WorkerSettings.load()
        if not Settings.load().hub_url():
            raise SettingsError(
                "A worker serves a fleet. Set SQUAD_REDIS_URL, and do not set SQUAD_MODE=local. "
                "In local mode squad starts its own worker."
            )
    concurrency = concurrency or settings.concurrency
    if processes:
        _supervise(settings, concurrency, queues, processes)
    else:
        _serve(settings, concurrency, queues, place)


def _supervise(settings: WorkerSettings, concurrency: int, queues: str, processes: int) -> None:
    logs.configure(settings.log_format)
    command = [sys.executable, "-P", "-m", "squad_workers", f"--concurrency={concurrency}", f"--queues={queues}"]
    commands = [[*command, "--place", str(number), str(processes)] for number in range(1, processes + 1)]
    sys.exit(asyncio.run(Supervisor(commands, settings.drain_seconds).run()))


def _serve(settings: WorkerSettings, concurrency: int, queues: str, place: tuple[int, int] | None) -> None:
    report_ready = follow_supervisor() if place else None
    with _exiting_on_errors():
        names = split_commas(queues) or [queues]
        for name in names:
            check_queue(name)
        sandboxes.for_mode(settings.sandbox)
        check_writable(Settings.load().home)
        configured()
        asyncio.run(_check_store())

    from celery import signals
    from celery.bin.celery import celery

    from squad_workers.celery import RuntimeStep, app

    if place and report_ready:
        RuntimeStep.supervision = Supervision(pid=os.getppid(), number=place[0], processes=place[1])
        signals.worker_ready.connect(lambda **_: report_ready(), weak=False)
    options = [f"--concurrency={concurrency}", f"--queues={','.join(names)}", "--loglevel=INFO"]
    options += [f"--hostname=squad-{os.getpid()}@{socket.gethostname()}", "--without-mingle", "--without-gossip"]
    # `app.worker_main` would drop the exit status.
    celery.main(["--quiet", "worker", *options], default_map={"app": app})


if __name__ == "__main__":
    main()
