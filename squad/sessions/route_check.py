"""Refuses a session up front when no worker that could take it has a route to its model."""

import time

from squad.config import routes
from squad.core.errors import NoRouteError
from squad.store.fleet import Fleet, WorkerInfo

_TRUST_SECONDS = 5


def can_route(worker: WorkerInfo, model: str, *, replaceable: bool) -> bool:
    try:
        routes.resolve(model, worker.routes, replaceable=replaceable)
    except NoRouteError:
        return False
    return True


class RouteCheck:
    def __init__(self) -> None:
        self._passed: dict[tuple[str, str, bool], float] = {}

    async def __call__(self, fleet: Fleet, queue: str, model: str, *, replaceable: bool) -> None:
        """A queue without workers passes: they may come later."""
        question = (queue, model, replaceable)
        if self._passed.get(question, 0) > time.monotonic():
            return
        workers = [worker for worker in (await fleet.state()).workers if queue in worker.queues]
        if not workers:
            return
        try:
            routes.resolve(model, {route for worker in workers for route in worker.routes}, replaceable=replaceable)
        except NoRouteError as error:
            raise NoRouteError(f"{error} Keys are read by the workers of the queue '{queue}'.") from None
        self._passed[question] = time.monotonic() + _TRUST_SECONDS
