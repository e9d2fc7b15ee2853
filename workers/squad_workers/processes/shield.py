"""Waiting that a cancel does not cut short."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


async def see_through(work: asyncio.Future[T], on_cancel: Callable[[], None] = lambda: None) -> T:
    """The result of `work`. A cancel, however often repeated, is raised only once `work` has ended."""
    cancel = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancel = error
            on_cancel()
    if cancel:
        raise cancel from work.exception()
    return work.result()
