"""Reads a stream of server-sent events."""

from collections.abc import AsyncIterable, AsyncIterator


async def event_data(received: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """The data of each event. Comments, which servers send to keep a connection alive, are passed over."""
    data: list[bytes] = []
    unfinished = b""
    async for block in received:
        *lines, unfinished = (unfinished + block).split(b"\n")
        for line in lines:
            if line.startswith(b"data:"):
                data.append(line.removeprefix(b"data:").strip())
            elif not line.strip():
                if any(data):
                    yield b"\n".join(data)
                data = []
