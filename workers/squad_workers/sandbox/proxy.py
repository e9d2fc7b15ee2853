"""The HTTP proxy that is a sandboxed command's only way out. Each command has its own, for as long as it runs."""

import asyncio
import base64
import secrets
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import urlsplit

from squad.config.fetch_rules import Exemption, Host, may_connect
from squad_workers.processes.shield import see_through
from squad_workers.sandbox.loopback import Loopback

MOST_CONNECTIONS = 128
"""More wait their turn, so that a command cannot use up the worker's descriptors."""
MOST_REFUSALS = 10
CONNECT_SECONDS = 30
_CHUNK_BYTES = 64 * 1024
_OWN_PORTS = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_NOT_PASSED_ON = ("host", "connection", "keep-alive", "proxy-connection", "proxy-authorization")


@dataclass(frozen=True)
class ProxyRules:
    hosts: Sequence[Host]
    """Those that every command may reach."""
    exemptions: Sequence[Exemption]


class _RefusedError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.status, self.reason = status, reason


class _Request(NamedTuple):
    host: str
    port: int
    credentials: str
    head: bytes | None
    """What to send to the server. None for a tunnel, which is how https passes."""

    @property
    def place(self) -> str:
        return str(Host(self.host, self.port))


@asynccontextmanager
async def open_proxy(rules: ProxyRules, approved: Sequence[Host], loopback: Loopback | None) -> AsyncIterator["Proxy"]:
    """It listens in the commands' own network if they have one, and otherwise on the worker's loopback."""
    with await asyncio.to_thread(loopback.listen) if loopback else socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        proxy = Proxy(listener, [*rules.hosts, *approved], rules.exemptions)
        serving = asyncio.create_task(proxy.serve())
        try:
            yield proxy
        finally:
            serving.cancel()
            await see_through(asyncio.gather(serving, return_exceptions=True))


class Proxy:
    def __init__(self, listener: socket.socket, hosts: Sequence[Host], exemptions: Sequence[Exemption]) -> None:
        self.port: int = listener.getsockname()[1]
        self._listener, self._hosts, self._exemptions = listener, hosts, exemptions
        # Other commands can reach the port, and must not borrow what was approved for this one.
        self._login = f"squad:{secrets.token_hex(16)}"
        self._refusals: dict[str, bool] = {}  # reason: whether the model has been told

    def variables(self) -> dict[str, str]:
        url = f"http://{self._login}@127.0.0.1:{self.port}"
        listed = {host.name for host in self._hosts}
        direct = ",".join(name for name in _OWN_PORTS if name not in listed)
        values = {"http_proxy": url, "https_proxy": url, "no_proxy": direct}
        return values | {name.upper(): value for name, value in values.items()}

    def news(self) -> str:
        """Lines for the model about new refusals, as few programs show what a proxy has answered."""
        new = [reason for reason, is_told in self._refusals.items() if not is_told]
        self._refusals = dict.fromkeys(self._refusals, True)
        return "".join(f"\n[{reason}]" for reason in new)

    async def serve(self) -> None:
        room = asyncio.Semaphore(MOST_CONNECTIONS)
        async with asyncio.TaskGroup() as connections:
            while await room.acquire():
                try:
                    client, _ = await asyncio.get_running_loop().sock_accept(self._listener)
                except OSError:  # Out of descriptors, for now.
                    room.release()
                    await asyncio.sleep(0.1)
                    continue
                task = connections.create_task(self._attend(client))
                task.add_done_callback(lambda _: room.release())
                await asyncio.sleep(0)  # A ready socket does not yield to the loop.

    async def _attend(self, client: socket.socket) -> None:
        with suppress(OSError, EOFError, asyncio.LimitOverrunError):
            reader, writer = await asyncio.open_connection(sock=client)
            with closing(writer):
                try:
                    await self._relay(await _read_request(reader), reader, writer)
                except _RefusedError as refusal:
                    writer.write(_answer(refusal))
                    writer.write_eof()
                    # Closing with a request's body unread would reset the connection, and lose the answer.
                    async with asyncio.timeout(1):
                        while await reader.read(_CHUNK_BYTES):
                            pass

    async def _relay(self, request: _Request, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if not secrets.compare_digest(request.credentials.encode(), base64.b64encode(self._login.encode())):
            raise _RefusedError(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "Use the login that is in $HTTPS_PROXY.")
        from_server, to_server = await self._connect(request)
        with closing(to_server):
            if request.head:
                to_server.write(request.head)
            else:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            upload = asyncio.create_task(_copy(reader, to_server))
            try:
                if request.head:  # Not every server says that it will close, and the client must know.
                    writer.write(await from_server.readuntil(b"\n") + b"Connection: close\r\n")
                await _copy(from_server, writer)
            finally:
                upload.cancel()

    async def _connect(self, request: _Request) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        host, port = request.host, request.port
        # Before the name is looked up, as a look-up can carry data away too.
        if not any(allowed.covers(host, port) for allowed in self._hosts):
            raise self._refusal(
                request,
                "it is not an allowed host. If you can ask for approval, name it in run_command's `hosts`. "
                "Otherwise the operator must add it to SQUAD_SANDBOX_HOSTS",
            )
        failure = None
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError) as error:
            found, failure = [], str(error)
        for address in (str(each[4][0]) for each in found):
            if may_connect(host, address, port, self._exemptions):
                try:
                    # To the address that was judged, so that a second look-up cannot give another.
                    return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS / len(found))
                except OSError as error:
                    failure = error.strerror or "it did not answer"
        if failure:
            raise self._noted(HTTPStatus.BAD_GATEWAY, f"The sandbox's proxy cannot reach {request.place}: {failure}.")
        raise self._refusal(
            request, "it is not a public address, and the operator has not listed it in SQUAD_FETCH_ALLOW"
        )

    def _refusal(self, request: _Request, why: str) -> _RefusedError:
        return self._noted(HTTPStatus.FORBIDDEN, f"The sandbox refused a connection to {request.place}: {why}.")

    def _noted(self, status: HTTPStatus, reason: str) -> _RefusedError:
        if sum(not is_told for is_told in self._refusals.values()) < MOST_REFUSALS:
            self._refusals.setdefault(reason, False)
        return _RefusedError(status, reason)


async def _read_request(reader: asyncio.StreamReader) -> _Request:
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            return _parse(await reader.readuntil(b"\r\n\r\n"))
    except (ValueError, asyncio.LimitOverrunError):
        raise _RefusedError(HTTPStatus.BAD_REQUEST, "Send CONNECT host:port, or a whole http:// URL.") from None


def _parse(head: bytes) -> _Request:
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    method, target, version = first.split(" ")
    is_tunnel = method == "CONNECT"
    url = urlsplit(f"http://{target}" if is_tunnel else target)
    if url.scheme != "http" or not url.hostname:
        raise ValueError(target)
    host, port = Host.checked_name(url.hostname), url.port or (443 if is_tunnel else 80)
    headers = [(line.partition(":")[0].strip().lower(), line) for line in lines]
    credentials = next((line.split()[-1] for name, line in headers if name == "proxy-authorization"), "")
    if is_tunnel:
        return _Request(host, port, credentials, None)
    path = (url.path or "/") + (f"?{url.query}" if url.query else "")
    # One request to a connection, because the client's next one may be for another host.
    ours = [f"{method} {path} {version}", f"Host: {url.netloc.rpartition('@')[2]}", "Connection: close"]
    theirs = [line for name, line in headers if name not in _NOT_PASSED_ON]
    return _Request(host, port, credentials, "\r\n".join([*ours, *theirs, "", ""]).encode("latin-1"))


def _answer(refusal: _RefusedError) -> bytes:
    body = f"{refusal.reason}\n".encode()
    lines = [f"HTTP/1.1 {refusal.status.value} {refusal.status.phrase}", "Connection: close"]
    lines += ["Content-Type: text/plain; charset=utf-8", f"Content-Length: {len(body)}"]
    if refusal.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:  # git sends its login only when it is asked.
        lines.append('Proxy-Authenticate: Basic realm="squad"')
    return "\r\n".join([*lines, "", ""]).encode() + body


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    try:
        while chunk := await source.read(_CHUNK_BYTES):
            sink.write(chunk)
            await sink.drain()
        sink.write_eof()
    except OSError:
        sink.transport.abort()
