"""A scripted model that streams at a pace that a person can watch."""

import asyncio
from contextlib import suppress

from aiohttp import web

from squad.testing import Request, ScriptedModel

_SECONDS_FOR_A_PIECE = 0.25


class SlowModel(ScriptedModel):
    async def _answer(self, http: web.Request, request: Request) -> web.StreamResponse:
        whole = await super()._answer(http, request)
        if not isinstance(whole, web.Response) or whole.content_type != "text/event-stream":
            return whole
        stream = web.StreamResponse(headers={"Content-Type": whole.content_type})
        with suppress(ConnectionError):  # The session was cancelled.
            await stream.prepare(http)
            for line in (whole.text or "").splitlines(keepends=True):
                await stream.write(line.encode())
                await asyncio.sleep(_SECONDS_FOR_A_PIECE if '"content"' in line else 0)
        return stream
