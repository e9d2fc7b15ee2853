"""A producer's hold on the local Redis, and on the worker for its environment."""

import asyncio
import os
import signal
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property
from typing import IO
from urllib.parse import quote

from squad.config.home import check_writable, home_problem, unusable
from squad.config.routes import available_routes
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import ConflictError, SettingsError
from squad.local import redis_server
from squad.local.environment import queue_name, worker_environment
from squad.local.service import REDIS, Service
from squad.store.address import Address
from squad.store.codec import LOCAL_QUEUE_PREFIX
from squad.store.fleet import Fleet

_START_SECONDS = 90
_STOP_SECONDS = 30


class LocalStack:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.home = settings.home
        self._environment = worker_environment(os.environ, WorkerSettings.load())
        self._redis = Service(self.home, REDIS)
        self._held: dict[str, IO[bytes]] = {}
        self._ready: set[str] = set()
        self.archive_url = settings.archive_url or (self.home / "archive").as_uri()
        self.routes = available_routes(self._environment)

    @cached_property
    def url(self) -> str:
        return f"unix://{quote(str(redis_server.socket_path(self.home)))}"

    @property
    def address(self) -> Address:
        return Address.parse(self.url)

    async def ensure_redis(self) -> None:
        async def is_listening() -> bool:
            return redis_server.is_listening(redis_server.socket_path(self.home))

        await self._ensure(self._redis, lambda: redis_server.command(self.home), is_listening)

    async def ensure_worker(self, fleet: Fleet, patience: float | None = None) -> str:
        """Returns its queue, once it serves it or has had `patience` seconds to. Work can be queued meanwhile."""
        queue = self._worker.name

        async def is_serving() -> bool:
            return any(queue in worker.queues for worker in (await fleet.state()).workers)

        command = [sys.executable, "-P", "-m", "squad_workers", "--queues", queue]
        await self._ensure(self._worker, lambda: command, is_serving, patience)
        return queue

    async def resume_work(self, fleet: Fleet, patience: float | None = None) -> None:
        if self._worker.is_running() or self._worker.name in (await fleet.state()).unsettled:
            await self.ensure_worker(fleet, patience)
        else:
            self._ready.discard(self._worker.name)

    def check_not_stopped(self) -> None:
        """What a client holds never retires, so it has failed or been stopped, and waiting would be in vain."""
        for service in [Service(self.home, name) for name in sorted(self._ready, key=lambda name: name != REDIS)]:
            if service.is_running():
                continue
            if service.gave_up():
                raise self._failure(service, "keeps stopping")
            if self.home.exists():
                check_writable(self.home)
            raise ConflictError(
                "The local stack was stopped, by `squad down` or by removing SQUAD_HOME. "
                "After `squad down` its sessions are kept: wait for them again to resume them."
            )

    def release(self) -> None:
        self._ready.clear()
        while self._held:
            self._held.popitem()[1].close()

    def is_running(self) -> bool:
        return any(service.is_running() for service in (self._redis, *self._workers()))

    def stop_workers(self) -> None:
        _stop(self._workers())

    def stop_redis(self) -> None:
        _stop([self._redis])

    @cached_property
    def _worker(self) -> Service:
        try:
            return Service(self.home, queue_name(self.home, self._environment))
        except OSError as error:
            raise unusable(self.home, error) from None

    def _workers(self) -> list[Service]:
        return [Service(self.home, lock.stem) for lock in self.home.glob(f"run/{LOCAL_QUEUE_PREFIX}*.lock")]

    async def _ensure(
        self,
        service: Service,
        command: Callable[[], Sequence[str]],
        is_ready: Callable[[], Awaitable[bool]],
        patience: float | None = None,
    ) -> None:
        if service.name in self._ready and service.is_running():
            return
        self._ready.discard(service.name)
        began = time.monotonic()
        await asyncio.to_thread(self._launch, service, command)
        while not await is_ready():
            if not service.is_running() or time.monotonic() > began + _START_SECONDS:
                raise self._failure(service, "did not start")
            if patience is not None and time.monotonic() > began + patience:
                return
            await asyncio.sleep(0.02)
        self._ready.add(service.name)

    def _failure(self, service: Service, what_happened: str) -> SettingsError:
        """A full disk is looked for first, because the log could not have recorded it."""
        name = "Redis" if service.name == REDIS else "worker"
        if problem := home_problem(self.home):
            return SettingsError(f"The local {name} {what_happened}. {problem}")
        return SettingsError(f"The local {name} {what_happened} ({service.last_words()}). See {service.log}.")

    def _launch(self, service: Service, command: Callable[[], Sequence[str]]) -> None:
        try:
            for folder in ("run", "logs", "redis"):
                (self.home / folder).mkdir(mode=0o700, parents=True, exist_ok=True)
            if service.name not in self._held:
                self._held[service.name] = service.use()
            if not service.is_running():
                service.launch(command(), self._environment_of(service), self._settings.idle_seconds, self.url)
        except OSError as error:
            raise unusable(self.home, error) from None

    def _environment_of(self, service: Service) -> dict[str, str]:
        if service is self._redis:
            return {name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ}
        places = {"SQUAD_REDIS_URL": self.url, "SQUAD_HOME": str(self.home), "SQUAD_ARCHIVE_URL": self.archive_url}
        return self._environment | places


def _stop(services: Sequence[Service]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        for service in services:
            service.signal(number)
        deadline = time.monotonic() + _STOP_SECONDS
        while any(service.is_running() for service in services) and time.monotonic() < deadline:
            time.sleep(0.02)
