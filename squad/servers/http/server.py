"""Listens, says where, and serves until a signal comes."""

import asyncio
import resource
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import uvicorn

from squad.client.async_client import AsyncSquad
from squad.client.shared_client import SharedClient
from squad.config.server_settings import ServerSettings
from squad.config.settings import Settings
from squad.config.worker_settings import WorkerSettings
from squad.core.errors import SettingsError
from squad.servers.http.app import create_app
from squad.servers.http.guard import Access, Guard, is_loopback
from squad.servers.http.login_token import login_token
from squad.servers.http.waits import Waits

_DRAIN_SECONDS = 15
_OPEN_FILES = 10_240
_BACKLOG = 2048


async def serve(squad: AsyncSquad, address: str, port: int, announce: Callable[[str], None]) -> None:
    """`squad` has not connected yet. `announce` gets the page's link once requests are taken."""
    settings = ServerSettings.load()
    has_token = bool(settings.api_token or settings.api_read_token)
    if not (has_token or is_loopback(address)):
        raise SettingsError(
            f"Serving on {address!r} needs a token, since others could reach it. "
            "Set SQUAD_API_TOKEN, as from `openssl rand -hex 32`, or leave --address out."
        )
    token = settings.api_token if has_token else login_token(Settings.load().home)
    any_host = not (is_loopback(address) or settings.api_hosts)
    access = Access(token, settings.api_read_token, tuple(settings.api_hosts), any_host)
    waits = Waits(create_app(SharedClient(squad, WorkerSettings.load().workspace_roots)))
    _allow_many_connections()
    with _listening(address, port) as listener:
        link = _url(listener) + ("" if has_token else f"#token={token}")
        config = uvicorn.Config(
            Guard(waits, access),
            lifespan="on",
            ws="none",
            log_level="warning",
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        await _Server(config, waits, lambda: announce(link)).serve([listener])


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, waits: Waits, on_ready: Callable[[], None]) -> None:
        super().__init__(config)
        self._waits, self._on_ready = waits, on_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        self._on_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        # By then uvicorn takes no more requests.
        asyncio.get_running_loop().call_later(0.05, self._waits.end_all)
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn's own would raise the signal again, before the caller could clean up."""
        earlier = {number: signal.signal(number, self.handle_exit) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)


def _listening(address: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SettingsError(
            f"Cannot listen on {address!r}, port {port} ({cause}). Change --address or --port."
        ) from None
    # Connections inherit it. Without it, a reply's body waits 40 ms for its head to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _url(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def _allow_many_connections() -> None:
    """The usual limit of 1,024 open files is about as many streams."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (_OPEN_FILES if hard < 0 else min(hard, _OPEN_FILES), hard))
