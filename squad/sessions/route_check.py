"""Refuses a session up front when no worker that could take it has a route to its model."""

import time
from collections.abc import Sequence

from squad.config import routes
from squad.core.errors import NoRouteError
from squad.core.spec import SessionSpec
from squad.store.fleet import Fleet, WorkerInfo

_TRUST_SECONDS = 5


def can_route(worker: WorkerInfo, model: str, *, replaceable: bool, others: Sequence[str] = ()) -> bool:
    try:
        routes.resolve(model, worker.routes, replaceable=replaceable, others=others)
    except NoRouteError:
        return False
    return True


class RouteCheck:
    def __init__(self) -> None:
        self._passed: dict[tuple[str, str, bool, tuple[str, ...]], float] = {}

    async def __call__(self, fleet: Fleet, queue: str, model: str, spec: SessionSpec) -> None:
        """A queue without workers passes: they may come later."""
        replaceable, others = spec.model_is_replaceable, spec.other_models
        question = (queue, model, replaceable, others)
        if self._passed.get(question, 0) > time.monotonic():
            return
        workers = [worker for worker in (await fleet.state()).workers if queue in worker.queues]
        if not workers:
            return
        reachable = {route for worker in workers for route in worker.routes}
        try:
            routes.resolve(model, reachable, replaceable=replaceable, others=others)
        except NoRouteError as error:
            raise NoRouteError(f"{error} Keys are read by the workers of the queue '{queue}'.") from None
        self._passed[question] = time.monotonic() + _TRUST_SECONDS
