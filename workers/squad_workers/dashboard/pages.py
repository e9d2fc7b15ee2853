"""Flower's pages, with the store's facts."""

from pathlib import Path
from typing import Any

from flower.views import tasks, workers
from tornado.web import StaticFileHandler, authenticated, url

from squad.store.fleet import Backlog
from squad_workers.dashboard.fresh import Fresh, refusal

_COLUMNS = tasks.TASK_COLUMNS | {"label": "Label", "lead": "Lead", "session": "Session"}


class TasksPage(Fresh, tasks.TasksView):  # type: ignore[misc]
    def render(self, template: str, **values: Any) -> None:
        names = [name.strip() for name in self.application.options.tasks_columns.split(",")]
        super().render(template, **values | {"columns": [(name, _COLUMNS[name]) for name in names if name in _COLUMNS]})


class TasksTable(Fresh, tasks.TasksDataTable):  # type: ignore[misc]
    pass


class TaskPage(Fresh, tasks.TaskView):  # type: ignore[misc]
    @authenticated
    def get(self, task_id: str) -> None:
        row = self.board.find(task_id)
        super().get(row.uuid if row else task_id)


class WorkersPage(Fresh, workers.WorkersView):  # type: ignore[misc]
    @authenticated
    async def get(self) -> None:
        if self.get_argument("json", default=False, type=bool):
            self.need_store()
        await super().get()

    def _as_dict(self, worker: Any) -> dict[str, Any]:
        info = self.board.workers.get(worker.hostname)
        return {**super()._as_dict(worker), "draining": bool(info and info.draining)}


class WorkerPage(Fresh):
    """Flower alone would show what it learnt at the visit before, and nothing of a worker that is draining."""

    @authenticated
    async def get(self, name: str) -> None:
        info, app = self.board.workers.get(name), self.application
        if name not in app.events.state.workers:
            raise refusal(404, f"Unknown worker {name[:80]!r}")
        is_listening = bool(info and not info.draining and not self.board.trouble)
        if is_listening:
            await app.update_workers(workername=name)
        same = {"acknowledged": True, "worker_pid": app.events.state.workers[name].pid}
        active = [{"id": row.uuid, **row.as_dict(), **same} for row in self.board.running_on(name)]
        worker = {"stats": {"broker": {}, "total": {}}, **app.workers.get(name, {}), "name": name, "active": active}
        if not info or info.draining:
            worker["active_queues"] = []
        status = "Offline" if not info else "Draining" if info.draining else "Online"
        self.render("worker.html", worker=worker, status=status, read_only=app.options.read_only or not is_listening)


class BrokerPage(Fresh):
    @authenticated
    def get(self) -> None:
        fleet = self.board.fleet
        queues = [
            (name, fleet.queued.get(name, Backlog()), sum(name in worker.queues for worker in fleet.workers))
            for name in fleet.queues
        ]
        self.render("queues.html", queues=queues, broker_url=self.application.broker_uri)


HANDLERS = [
    (r"/(?:workers)?", WorkersPage),
    (r"/worker/(.+)", WorkerPage),
    (r"/tasks", TasksPage),
    (r"/tasks/datatable", TasksTable),
    (r"/task/(.+)", TaskPage),
    (r"/broker", BrokerPage),
    url(r"/squad/(.*)", StaticFileHandler, {"path": Path(__file__).with_name("static")}),
]
