"""What `squad worker` and local mode run."""

import asyncio
import os
import socket
import sys

import click

from squad.config import sandboxes
from squad.config.home import check_writable
from squad.config.settings import Settings, split_commas
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError, SquadError
from squad.sessions.plan import check_queue
from squad.store.broker import DEFAULT_QUEUE
from squad.store.rights import lack
from squad.store.store import Store
from squad_workers.extensions.registry import configured
from squad_workers.runtime.redis_address import store_address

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


@click.command()
@click.option("--concurrency", type=click.IntRange(1, 10_000))
@click.option("--queues", default=DEFAULT_QUEUE)
def main(concurrency: int | None, queues: str) -> None:
    try:
        names = split_commas(queues) or [queues]
        for name in names:
            check_queue(name)
        settings = WorkerSettings.load()
        sandboxes.for_mode(settings.sandbox)
        check_writable(Settings.load().home)
        configured()
        asyncio.run(_check_store())
    except SquadError as error:
        click.echo(f"squad: {error}", err=True)
        sys.exit(2)

    from celery.bin.celery import celery

    from squad_workers.celery import app

    options = [f"--concurrency={concurrency or settings.concurrency}", f"--queues={','.join(names)}", "--loglevel=INFO"]
    options += [f"--hostname=squad-{os.getpid()}@{socket.gethostname()}", "--without-mingle", "--without-gossip"]
    # `app.worker_main` would drop the exit status.
    celery.main(["--quiet", "worker", *options], default_map={"app": app})


if __name__ == "__main__":
    main()
