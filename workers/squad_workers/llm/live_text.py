"""Passes a reply's text on as it is generated, while someone has asked for that."""

import asyncio
from dataclasses import dataclass, replace
from typing import Protocol

from squad_workers.agent.model import Model, Reply, Request

_BATCH_SECONDS = 0.05


class Audience(Protocol):
    @property
    def wants_text(self) -> bool: ...

    async def show_text(self, offset: int, text: str) -> None: ...


@dataclass
class Streaming:
    model: Model
    audience: Audience

    async def complete(self, request: Request) -> Reply:
        # A request without tools is for a summary, which is no part of the conversation.
        if not (self.audience.wants_text and request.tools):
            return await self.model.complete(request)
        pending: list[str] = []
        call = asyncio.create_task(self.model.complete(replace(request, on_text=pending.append)))
        offset = 0
        try:
            while pending or not call.done():
                await asyncio.wait([call], timeout=_BATCH_SECONDS)
                if text := "".join(pending):
                    pending.clear()
                    await self.audience.show_text(offset, text)
                    offset += len(text)
            return call.result()
        finally:
            if call.cancel():
                await asyncio.wait([call])
