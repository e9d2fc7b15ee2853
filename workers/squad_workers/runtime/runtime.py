"""The part of a worker process that is not Celery: one loop for all turns, and one for leases and the sweeper."""

import asyncio
import gc
import math
import os
import resource
import secrets
import socket
import threading
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

from squad.archive import open_archive
from squad.config.routes import available_routes
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SquadError
from squad.core.reports import Report
from squad.core.version import __version__
from squad.sessions.route_check import RouteCheck
from squad.store.address import Address
from squad.store.captions import Caption
from squad.store.fleet import Supervision, WorkerInfo
from squad.store.store import Store
from squad.store.turns import Claim, task_of
from squad_workers import llm
from squad_workers.extensions.registry import Extensions, configured
from squad_workers.leases import Leases
from squad_workers.processes import CommandRunner
from squad_workers.runtime.archiver import Archiver
from squad_workers.runtime.heartbeat import Heartbeat
from squad_workers.runtime.home_watch import HomeWatch
from squad_workers.runtime.loop_thread import LoopThread
from squad_workers.runtime.memory import give_back_forever
from squad_workers.runtime.sweeper import sweep_forever
from squad_workers.runtime.telemetry import start_traces
from squad_workers.sandbox.benches import Benches
from squad_workers.turn.blob_cache import BlobCache
from squad_workers.turn.model_pool import Models
from squad_workers.turn.run import run_stretch
from squad_workers.turn.services import Services
from squad_workers.workspace.checkouts import Checkouts

_LET_GO_SECONDS = 5


class Runtime:
    def __init__(
        self,
        address: Address,
        name: str,
        queues: Callable[[], tuple[str, ...]],
        concurrency: int,
        supervision: Supervision | None,
    ) -> None:
        self._queues = queues
        archive = open_archive(Settings.load().archive_url, Settings.load().archive_options)
        settings, store = WorkerSettings.load(), Store(address, patience=math.inf, archive=archive)
        after, lease = settings.archive_after_seconds, Settings.load().lease_seconds
        self._archiver = Archiver(address, archive, after, lease) if archive else None
        worker, runner = f"{socket.gethostname()}-{os.getpid()}-{secrets.token_hex(3)}", CommandRunner()
        benches = Benches(settings, runner, os.environ, Settings.load().home, address, worker)
        info = WorkerInfo(
            id=worker,
            version=__version__,
            queues=queues(),
            routes=tuple(sorted(available_routes(os.environ))),
            concurrency=concurrency,
            sandbox=benches.are_sandboxed,
            sandbox_backend=benches.backend,
            celery_name=name,
            supervision=supervision,
        )
        self._upkeep_store = Store(address, patience=0)
        self._turns, self._upkeep = LoopThread("squad-turns"), LoopThread("squad-upkeep")
        self._services = Services(
            info=info,
            settings=settings,
            lease_seconds=Settings.load().lease_seconds,
            store=store,
            blobs=BlobCache(store.conversations),
            leases=Leases(),
            runner=runner,
            benches=benches,
            checkouts=Checkouts(Settings.load().home),
            models=Models(settings),
            extensions=Extensions(configured(), runner),
            check_route=RouteCheck(),
            traces=start_traces(worker, queues, self._upkeep_store, self._upkeep, Settings.load().lease_seconds),
        )

    def start(self) -> None:
        services, store = self._services, self._upkeep_store
        _allow_many_connections()
        services.runner.start()
        home = HomeWatch(Settings.load().home, services.lease_seconds / 4)
        self._upkeep.keep_running(home.run())
        heartbeat = Heartbeat(store, services, self._queues, home)
        self._upkeep.keep_running(heartbeat.run())
        self._upkeep.keep_running(sweep_forever(store, services.lease_seconds))
        self._upkeep.keep_running(services.benches.scratch.sweep_forever())
        self._upkeep.keep_running(services.checkouts.tidy_forever())
        self._upkeep.keep_running(give_back_forever(services.leases))
        if self._archiver:
            # On a loop of its own, so that a large copy never holds up the leases.
            LoopThread("squad-archive").keep_running(self._archiver.run())
        threading.Thread(target=_warm_up, args=(services.settings,), name="squad-preload", daemon=True).start()

    def run_turn(
        self, named: str, lane: str, sent: int, task: str, retitle: Callable[[Caption], None]
    ) -> Report | None:
        """Blocks the calling Celery thread, which is what makes it a slot.

        If it runs another session than the one named, it calls `retitle` on that thread, where it may block.
        """
        other = Future[Caption]()

        def on_claim(claim: Claim) -> None:
            if claim.caption and claim.session.id != named:
                other.set_result(claim.caption)

        stretch = self._turns.submit(run_stretch(self._services, named, lane, sent, task, on_claim))
        wait(list[Future[Any]]([other, stretch]), return_when=FIRST_COMPLETED)
        if other.done():
            with suppress(Exception):  # It is only for Flower, and the slot must stay taken.
                retitle(other.result())
        return stretch.result()

    def ending(self, report: Report) -> str | None:
        if report.status == "waiting":
            # This is only for Flower, so it does not wait out an outage.
            with suppress(SquadError, TimeoutError):
                return self._upkeep.submit(self._upkeep_store.sessions.ending(report.id)).result(2)
        return report.finish_reason

    def cancel(self, session: str, turn: int | None) -> None:
        self._turns.submit(self._services.store.sessions.cancel_turn(session, turn))

    def terminate(self, task: str) -> None:
        """Cancel the turn that the task holds."""
        for token, holding in self._services.leases.snapshot().items():
            if task_of(token) == task:
                self.cancel(holding.lease["session"], None)

    def drain(self) -> None:
        """Turns hand over after their present model or tool call, which is cut short when the grace period ends."""
        if not self._services.leases.is_draining:
            self._services.leases.is_draining = True
            self._turns.submit(self._end_grace())

    def close(self) -> None:
        self._upkeep.cancel()
        self._services.runner.close()
        self._services.store.connection.flush()
        with suppress(SquadError, TimeoutError):
            self._upkeep.submit(self._upkeep_store.fleet.leave(self._services.info.id)).result(2)
        self._services.benches.scratch.close()
        self._services.checkouts.close()
        if self._services.traces:
            self._services.traces.close()

    async def _end_grace(self) -> None:
        await asyncio.sleep(self._services.settings.drain_seconds)
        for holding in self._services.leases.snapshot().values():
            holding.interrupt()
        await asyncio.sleep(_LET_GO_SECONDS)
        # Redis is away, or a tool will not end. Leaving now is a crash, which loses nothing.
        os._exit(1)


def _warm_up(settings: WorkerSettings) -> None:
    # A step makes many short-lived objects and few cycles, so the default thresholds mostly waste time.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
    if settings.force_litellm or llm.is_likely_needed(os.environ):
        llm.preload()


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 24_000)), hard))
