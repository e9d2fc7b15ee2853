"""Passes a reply's text on as it is generated, while someone has asked for that."""

from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Protocol

from squad_workers.agent.model import Model, Reply, Request


class Audience(Protocol):
    @property
    def wants_text(self) -> bool: ...

    def showing_text(self) -> AbstractAsyncContextManager[Callable[[str], None]]:
        """For the length of one model call. It gives the function that takes each piece."""


@dataclass
class Streaming:
    model: Model
    audience: Audience

    async def complete(self, request: Request) -> Reply:
        # A request without tools is for a summary, which is no part of the conversation.
        if not (self.audience.wants_text and request.tools):
            return await self.model.complete(request)
        async with self.audience.showing_text() as on_text:
            return await self.model.complete(replace(request, on_text=on_text))
