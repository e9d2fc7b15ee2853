"""Runs the async client for synchronous callers, on one background loop for each process."""

import asyncio
import atexit
import os
import selectors
import threading
from collections.abc import AsyncGenerator, Coroutine, Iterator
from functools import partial
from typing import Any, TypeVar

T = TypeVar("T")

# By process id: a forked child must leave its parent's loop alone, and start its own.
_loops: dict[int, asyncio.AbstractEventLoop] = {}


def _loop() -> asyncio.AbstractEventLoop:
    pid = os.getpid()
    if pid not in _loops:
        # Not epoll, whose state a child shares: cleaning up there would unhook the parent's sockets.
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        if _loops.setdefault(pid, loop) is loop:
            threading.Thread(target=loop.run_forever, name="squad-client", daemon=True).start()
            os.register_at_fork(after_in_child=partial(_abandon, loop))
            atexit.register(_abandon, loop)
        else:
            loop.close()
    return _loops[pid]


def _abandon(loop: asyncio.AbstractEventLoop) -> None:
    """Leak the tasks of a loop that no longer runs. Finalising them would start their clean-up, and print errors."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(asyncio.all_tasks(loop)))


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    try:
        return future.result()
    finally:
        # After Ctrl-C, this ends the wait that was interrupted.
        future.cancel()


def run_later(coroutine: Coroutine[Any, Any, Any]) -> None:
    asyncio.run_coroutine_threadsafe(coroutine, _loop())


def iterate(generator: AsyncGenerator[T, None]) -> Iterator[T]:
    """An abandoned generator is closed by its loop."""

    async def advance() -> T | None:
        return await anext(generator, None)

    while (item := run(advance())) is not None:
        yield item
