"""The places where Flower must ask the store, because Celery's messages are only wake-ups."""

from typing import Any

from flower.api.tasks import GetQueueLengths
from flower.views.broker import BrokerView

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


HANDLERS = [(r"/broker", QueuesPage), (r"/api/queues/length", QueueLengths)]
