"""Importing LiteLLM, which takes seconds, away from the event loop."""

import asyncio
import functools
import gc
import importlib
import os
import sys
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
        litellm.disable_hf_tokenizer_download = True
        # Otherwise a repetitive answer fails, but only when it is streamed.
        setattr(litellm, "REPEATED_STREAMING_CHUNK_LIMIT", sys.maxsize)  # noqa: B010
        # LiteLLM would otherwise load these during a first call, and stall the loop for most of a second.
        importlib.import_module("openai.resources")
        for model in ("gpt-5.5", "claude-sonnet-4-6"):
            litellm.token_counter(model=model, text="load the tokenizer")
        model_map()
        # What is loaded by now lives as long as the process. Looking through it would stall the loop again and again.
        gc.freeze()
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
