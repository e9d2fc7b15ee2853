import asyncio
import math
import time
from collections import deque

from squad.testing import Fault, Reply, call


class LimitedProvider:
    """A script that enforces a limit over a sliding minute, or on calls at once. Each session takes `steps` calls."""

    def __init__(
        self, requests_per_minute=math.inf, tokens_per_minute=math.inf, concurrent=math.inf, *, steps=1, delay=0
    ):
        self._limits, self._concurrent = (requests_per_minute, tokens_per_minute), concurrent
        self._steps, self._delay = steps, delay
        self._window = deque()
        self._under_way = 0
        self.served = []
        self.refusals = self.peak = 0

    async def __call__(self, request):
        now, tokens = time.monotonic(), len(str(request.body)) // 4
        while self._window and self._window[0][0] <= now - 60:
            self._window.popleft()
        used = (len(self._window) + 1, sum(size for _, size in self._window) + tokens + 100)
        if self._under_way >= self._concurrent or any(u > limit for u, limit in zip(used, self._limits, strict=True)):
            self.refusals += 1
            return Fault(429, "Slow down", retry_after=1)
        self._window.append((now, tokens + 100))
        self._under_way += 1
        self.peak = max(self.peak, self._under_way)
        try:
            await asyncio.sleep(self._delay)
        finally:
            self._under_way -= 1
        self.served.append((now, time.monotonic(), tokens + 100))
        calls = [call("list_handoffs")] if request.step < self._steps - 1 else []
        return Reply("Done.", calls, input_tokens=tokens, output_tokens=100)
