import asyncio
import threading
import time
from contextlib import suppress


class Link:
    """A loopback proxy in front of a Redis. All its connections share `rate` bytes a second in each direction.

    A round trip takes `delay` seconds more.
    """

    def __init__(self, port, rate=1e9, delay=0):
        self.port, self.rate, self.delay, self.carried = port, rate, delay, 0
        self._free_at, self._forgotten_before, self._tasks = {"up": 0, "down": 0}, 0, set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        serving = asyncio.start_server(self._serve, "127.0.0.1", 0)
        self._server = asyncio.run_coroutine_threadsafe(serving, self._loop).result()
        self.url = f"redis://127.0.0.1:{self._server.sockets[0].getsockname()[1]}/0"

    def forget_connections(self):
        """As a NAT or a load balancer does: they stay open and carry nothing. New ones work."""
        self._forgotten_before = time.monotonic()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _close(self):
        self._server.close()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _serve(self, reader, writer):
        self._tasks.add(asyncio.current_task())
        born = time.monotonic()
        with suppress(asyncio.CancelledError):
            from_redis, to_redis = await asyncio.open_connection("127.0.0.1", self.port)
            ways = self._carry(reader, to_redis, "up", born), self._carry(from_redis, writer, "down", born)
            await asyncio.gather(*ways, return_exceptions=True)

    async def _carry(self, reader, writer, way, born):
        try:
            while data := await reader.read(16384):
                if born > self._forgotten_before:
                    self._free_at[way] = max(self._free_at[way], time.monotonic()) + len(data) / self.rate
                    await asyncio.sleep(self._free_at[way] - time.monotonic())
                    self.carried += len(data)
                    if self.delay:
                        self._loop.call_later(self.delay / 2, _pass_on, writer, data)
                    else:
                        writer.write(data)
                    await writer.drain()
            await asyncio.sleep(self.delay)
        finally:
            writer.transport.abort()


def _pass_on(writer, data):
    if not writer.is_closing():
        writer.write(data)
