"""Gives the memory of turns that have ended back to the system.

A turn's parts refer to one another, so only a full collection frees its transcript, and a worker's thresholds make
those rare. Even then glibc keeps what was freed until it is asked.
"""

import asyncio
import ctypes
import gc
import time

import psutil

from squad_workers.leases import Leases

_PAUSE_SECONDS = 2
_WORTH_BYTES = 8_000_000
# A collection stops every turn while it runs.
_SHARE_OF_TIME = 0.01


async def give_back_forever(leases: Leases) -> None:
    process = psutil.Process()
    idle, ended = process.memory_info().rss, leases.ended
    while True:
        await asyncio.sleep(_PAUSE_SECONDS)
        if leases.ended == ended or process.memory_info().rss < idle + _WORTH_BYTES:
            continue
        ended, began, is_idle = leases.ended, time.thread_time(), not leases.snapshot()
        _give_back()
        if is_idle:
            idle = process.memory_info().rss
        await asyncio.sleep((time.thread_time() - began) / _SHARE_OF_TIME)


def _give_back() -> None:
    gc.collect()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # Other C libraries have none.
        trim(0)
