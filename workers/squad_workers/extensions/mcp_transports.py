"""How the SDK's client reaches a server."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

import anyio
import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from squad_workers.extensions.child import Child, ChildGoneError


@asynccontextmanager
async def over_stdio(child: Child, on_gone: Callable[[ChildGoneError], None]) -> AsyncIterator[Any]:
    """Not the SDK's `stdio_client`: that hides the process, which could then outlive a worker that is killed."""
    received, from_server = anyio.create_memory_object_stream[SessionMessage | Exception]()
    to_server, unsent = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with received:
            while True:
                try:
                    message = jsonrpc_message_adapter.validate_json(await child.receive(), by_name=False)
                    await received.send(SessionMessage(message))
                except ChildGoneError as error:
                    return on_gone(error)
                except anyio.BrokenResourceError:
                    return None
                except ValueError:
                    await asyncio.sleep(0)  # A banner or a stray print. A flood of them must not hold the loop.

    async def write() -> None:
        with unsent:
            async for each in unsent:
                child.send(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode())

    with from_server, to_server:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(read)
            tasks.start_soon(write)
            yield from_server, to_server
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(url: str, headers: dict[str, str]) -> AsyncIterator[Any]:
    # Its notes on each request hold the address, which may hold a token.
    logging.getLogger("httpx2").setLevel(logging.WARNING)
    # In a thread, as it reads the certificates. Each call has its own deadline.
    client = await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=httpx2.Timeout(30, read=None))
    async with client, streamable_http_client(url, http_client=client, keep_open_on_network_error=True) as streams:
        yield streams
