"""The places where Flower must ask the store, because Celery's messages are only wake-ups."""

import re
from contextlib import suppress
from typing import Any

from celery import states
from flower.api.control import TaskRevoke
from flower.api.tasks import GetQueueLengths
from flower.views.broker import BrokerView

from squad.core.errors import NotFoundError
from squad.store.fleet import Backlog
from squad.store.store import Store


class _StoreAsBroker:
    """Flower alone would miss the queues that nobody serves, and count the wake-ups of cancelled sessions."""

    settings: dict[str, Any]

    def get_broker(self) -> "_StoreAsBroker":
        return self

    async def queues(self, _known: object) -> list[dict[str, Any]]:
        store: Store = self.settings["store"]
        state = await store.fleet.state()
        return [{"name": queue, "messages": state.queued.get(queue, Backlog()).depth} for queue in state.queues]


class QueuesPage(_StoreAsBroker, BrokerView):  # type: ignore[misc]
    pass


class QueueLengths(_StoreAsBroker, GetQueueLengths):  # type: ignore[misc]
    pass


class Revoke(TaskRevoke):  # type: ignore[misc]
    """Celery alone revokes a queued task only when a worker that heard the order reaches it, which may be never."""

    async def post(self, taskid: str) -> None:
        await super().post(taskid)  # Checks the login and read-only mode.
        task = self.application.events.state.tasks.get(taskid)
        if not task or task.state in states.READY_STATES:
            return
        if task.state == states.STARTED and not self.get_argument("terminate", default=False, type=bool):
            return
        session, turn = re.match(r"session=(\S+)", task.args or ""), re.match(r"turn=(\d+)", task.kwargs or "")
        if session and turn:
            store: Store = self.settings["store"]
            with suppress(NotFoundError):
                await store.sessions.cancel_turn(session[1], int(turn[1]))


HANDLERS = [(r"/broker", QueuesPage), (r"/api/queues/length", QueueLengths), (r"/api/task/revoke/(.+)", Revoke)]
