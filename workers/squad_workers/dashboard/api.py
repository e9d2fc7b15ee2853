"""Flower's HTTP API, which its buttons call too. Each route works on a squad fleet, or says what to use instead."""

from typing import Any

from flower.api import BaseApiHandler, control, tasks, workers
from flower.views.monitor import Metrics
from tornado.web import authenticated, url

from squad.core.errors import InvalidInputError, NotFoundError, SquadError
from squad.sessions.plan import check_queue
from squad.store.captions import Caption
from squad.store.fleet import Backlog
from squad_workers.dashboard.fresh import Fresh, refusal

_REPLY_SECONDS = 10


class ListTasks(Fresh, tasks.ListTasks):  # type: ignore[misc]
    pass


class TaskInfo(Fresh, tasks.TaskInfo):  # type: ignore[misc]
    def get(self, task_id: str) -> None:
        row = self.board.find(task_id)
        super().get(row.uuid if row else task_id)


class ListWorkers(Fresh, workers.ListWorkers):  # type: ignore[misc]
    @authenticated
    async def get(self) -> None:
        self.need_store()
        await super().get()


class QueueLengths(Fresh, BaseApiHandler):  # type: ignore[misc]
    """Flower alone would miss the queues that nobody serves, and count the wake-ups of cancelled sessions."""

    @authenticated
    def get(self) -> None:
        self.need_store()
        fleet = self.board.fleet
        queues = [{"name": queue, "messages": fleet.queued.get(queue, Backlog()).depth} for queue in fleet.queues]
        self.write({"active_queues": queues})


class FreshMetrics(Metrics):  # type: ignore[misc]
    async def prepare(self) -> None:
        await self.settings["board"].refresh()


class _Control(Fresh, control.ControlHandler):  # type: ignore[misc]
    async def prepare(self) -> None:
        await super().prepare()
        if self.is_fresh and self.request.method == "POST":
            if self.application.options.read_only:
                raise refusal(403, "Flower is read-only. Unset FLOWER_READ_ONLY to change things from here.")
            self.need_store()


class Revoke(_Control):
    """Cancels the task's turn in the store. Celery's revoke would reach only a task, and only on a live worker."""

    @authenticated
    async def post(self, task_id: str) -> None:
        row = self.board.find(task_id)
        if not (row and (caption := row.caption)):
            raise refusal(404, f"Flower knows no turn with the task {task_id[:80]!r}.")
        try:
            self.write({"message": await self._cancel(caption)})
        except SquadError as error:
            raise refusal(404 if isinstance(error, NotFoundError) else 503, str(error)) from None

    async def _cancel(self, caption: Caption) -> str:
        found = await self.board.store.fleet.whereabouts(caption.session)
        if not found or found.ending or found.caption.turn != caption.turn:
            return "That turn has already ended, so nothing was cancelled."
        if found.worker and not self.get_argument("terminate", False, type=bool):
            raise refusal(409, "The turn is running now. Terminate it to cancel it.")
        await self.board.store.sessions.cancel_turn(caption.session, caption.turn)
        return f"Cancelled {caption.label}."


class _WorkerControl(_Control):
    async def prepare(self) -> None:
        await super().prepare()
        if self.is_fresh and self.request.method == "POST":
            name = self.path_args[0]
            if name not in self.board.workers:
                raise refusal(404, f"No worker named {name[:80]!r} is online.")
            if self.board.workers[name].draining:
                raise refusal(409, f"{name} is already shutting down.")

    def is_worker(self, name: str) -> bool:
        """Flower alone knows only those that it has inspected."""
        return name in self.board.workers

    async def run_blocking(self, *arguments: Any, **options: Any) -> Any:
        """Celery waits one second for a reply, and Flower then says that the worker refused what it goes on to do."""
        patience = {"timeout": _REPLY_SECONDS} if options.get("reply") else {}
        return await super().run_blocking(*arguments, **options, **patience)

    def queue(self) -> str:
        queue: str = self.get_argument("queue", "", escape=False)
        try:
            check_queue(queue)
        except InvalidInputError as error:
            raise refusal(400, str(error)) from None
        return queue


class ShutDown(_WorkerControl, control.WorkerShutDown):  # type: ignore[misc]
    pass


class AddConsumer(_WorkerControl, control.WorkerQueueAddConsumer):  # type: ignore[misc]
    @authenticated
    async def post(self, name: str) -> None:
        self.queue()
        await super().post(name)


class CancelConsumer(_WorkerControl, control.WorkerQueueCancelConsumer):  # type: ignore[misc]
    pass


class Gone(BaseApiHandler):  # type: ignore[misc]
    def initialize(self, instead: str) -> None:
        self._instead = instead

    @authenticated
    def get(self) -> None:
        raise refusal(410, f"This does not apply to squad. {self._instead}")

    post = get


_INSTEAD = {
    "worker/pool": "A worker's size is fixed: start more workers, or set SQUAD_CONCURRENCY.",
    "task/rate-limit": "Set SQUAD_RATE_LIMITS on the workers.",
    "task/timeout": "Give the session a timeout when you start it.",
    "task/(?:apply|async-apply|send-task)": "Start a session with `squad start`.",
    "task/result": "Read a session's result with `squad get`.",
    "task/abort": "Cancel a turn with /api/task/revoke.",
}

HANDLERS = [
    (r"/api/tasks", ListTasks),
    (r"/api/task/info/(.*)", TaskInfo),
    (r"/api/task/revoke/(.+)", Revoke),
    (r"/api/workers", ListWorkers),
    (r"/api/worker/shutdown/(.+)", ShutDown),
    (r"/api/worker/queue/add-consumer/(.+)", AddConsumer),
    (r"/api/worker/queue/cancel-consumer/(.+)", CancelConsumer),
    (r"/api/queues/length", QueueLengths),
    (r"/metrics", FreshMetrics),
    *(url(f"/api/{route}/.+", Gone, {"instead": instead}) for route, instead in _INSTEAD.items()),
]
