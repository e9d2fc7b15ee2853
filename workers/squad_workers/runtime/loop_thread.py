"""An asyncio loop on a thread of its own."""

import asyncio
import logging
import os
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

log = logging.getLogger(__name__)


class LoopThread:
    def __init__(self, name: str) -> None:
        self.loop = asyncio.new_event_loop()
        # Git, files and LiteLLM all pass through it, and the default has only a few threads.
        self.loop.set_default_executor(ThreadPoolExecutor(64, f"{name}-blocking"))
        self._forever: list[Future[None]] = []
        threading.Thread(target=self.loop.run_forever, name=name, daemon=True).start()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def keep_running(self, coroutine: Coroutine[Any, Any, None]) -> None:
        """For what the worker cannot do without: if it ends, so does the process, for its supervisor to restart."""
        self._forever.append(self.submit(coroutine))
        self._forever[-1].add_done_callback(_exit_unless_cancelled)

    def cancel(self) -> None:
        for future in self._forever:
            future.cancel()


def _exit_unless_cancelled(future: Future[None]) -> None:
    if not future.cancelled():
        log.critical("A background task crashed", exc_info=future.exception())
        os._exit(1)
