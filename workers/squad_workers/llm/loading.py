"""Importing LiteLLM, which takes seconds, away from the event loop."""

import asyncio
import functools
import importlib
import os
import threading
from concurrent.futures import Future, ThreadPoolExecutor

from squad_workers.llm.facts import model_map

_ENVIRONMENT = {
    "LITELLM_OFFLINE_MODE": "true",  # Otherwise the import fetches files from the network.
    "LITELLM_MODE": "PRODUCTION",  # Otherwise the import loads a `.env` file.
    # Calls past these limits queue in silence, and 0 means aiohttp's default of 100.
    "AIOHTTP_CONNECTOR_LIMIT": "100000",
    "AIOHTTP_CONNECTOR_LIMIT_PER_HOST": "100000",
}
# What LiteLLM would otherwise import during the first call, on the loop.
_LATE_IMPORTS = ("openai.resources",)

_lock = threading.Lock()
_loaded = threading.Event()


def preload() -> None:
    """Import and configure LiteLLM. Blocks; safe to call again, and from any thread."""
    with _lock:
        if _loaded.is_set():
            return
        os.environ.update(_ENVIRONMENT)
        import litellm

        litellm.suppress_debug_info = True
        for module in _LATE_IMPORTS:
            importlib.import_module(module)
        model_map()
        _loaded.set()


async def loaded() -> None:
    if not _loaded.is_set():
        await asyncio.shield(asyncio.wrap_future(_loading()))


@functools.cache
def _loading() -> Future[None]:
    """One thread for all callers, so that a burst of first calls does not fill the loop's executor."""
    executor = ThreadPoolExecutor(1, "preload")
    future = executor.submit(preload)
    executor.shutdown(wait=False)
    return future
