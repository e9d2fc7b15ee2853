"""Notices when the worker's home stops taking files, so that its heartbeat can tell the doctor and the health check."""

import asyncio
import logging
from pathlib import Path

from squad.config.home import home_problem

log = logging.getLogger(__name__)


class HomeWatch:
    def __init__(self, home: Path, seconds: float) -> None:
        self._home, self._seconds = home, seconds
        self.problem = home_problem(home)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(self._seconds)
            # On a thread, because a disk that hangs must not cost the leases.
            problem = await asyncio.to_thread(home_problem, self._home)
            if problem and problem != self.problem:
                log.error("%s", problem)
            self.problem = problem
