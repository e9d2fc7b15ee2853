"""`squad serve`, and as much of a client for it as a producer needs. It has no archive, so workers read that for it."""

import asyncio
import os
from dataclasses import dataclass

import aiohttp

from squad import SquadError, StoreUnavailableError
from tests.chaos.waiting import through_outages
from tests.harness import free_port
from tests.harness.forks import Fork, squad_command

_TOKEN = "the-token-of-this-chaos-run-0123456789"


class Server:
    def __init__(self, fleet):
        self._fleet, self._port = fleet, free_port()
        self._http = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {_TOKEN}"}, connector=aiohttp.TCPConnector(limit=0)
        )
        self.process, self.log = None, fleet.folder / "serve.log"
        self.answered = self.cut_short = 0

    async def start(self):
        environment = self._fleet.environment | {"SQUAD_API_TOKEN": _TOKEN}
        del environment["SQUAD_ARCHIVE_URL"]
        with open(os.devnull) as nothing, self.log.open("a") as output:
            streams = (nothing.fileno(), output.fileno(), output.fileno())
            where = {"environment": environment, "cwd": self._fleet.workspace, "streams": streams}
            self.process = await asyncio.to_thread(Fork, squad_command, "serve", f"--port={self._port}", **where)

    async def request(self, method, path, key=None, body=None):
        url, headers = f"http://127.0.0.1:{self._port}/v1{path}", {"Idempotency-Key": key} if key else {}
        try:
            async with self._http.request(method, url, headers=headers, json=body) as reply:
                answer = await reply.json()
        except aiohttp.ClientError as error:
            self.cut_short += not isinstance(error, aiohttp.ClientConnectorError)
            raise StoreUnavailableError(f"The server is away: {error}") from None
        if not reply.ok:
            raise (StoreUnavailableError if reply.status == 503 else SquadError)(f"{method} {path}: {answer}")
        self.answered += 1
        return answer

    async def close(self):
        await self._http.close()
        if self.process:
            self.process.kill()


@dataclass
class HttpSquad:
    server: Server
    conversation: str
    cwd: str
    model: str

    async def start(self, task, *, key, **options):
        where = {"conversation": self.conversation, "cwd": self.cwd, "client": {"model": self.model}}
        report = await self.server.request("POST", "/sessions", key, {"task": task, **where, **options})
        return HttpSubagent(self.server, report["id"])


@dataclass
class HttpSubagent:
    server: Server
    id: str

    async def message(self, text, *, key):
        await self.server.request("POST", f"/sessions/{self.id}/messages", key, {"text": text})

    async def cancel(self):
        await self.server.request("POST", f"/sessions/{self.id}/cancel")

    async def wait(self):
        while not (await through_outages(self.server.request, "GET", f"/sessions/{self.id}?wait=10"))["finish_reason"]:
            pass
