"""Flower's memory of tasks and workers, held to the store.

Celery's events give it a history, but they get lost, and miss what began before Flower or ended with a worker.
So the store is asked before anything is shown, and each unsettled session then has exactly one open row.

A task runs its queue's next turn, which may not be the one that it was sent for. That run gets a row and an id of its
own, so that an id never comes to name another session, which a revoke would then cancel.
"""

import asyncio
import time
from collections import defaultdict
from typing import Any
from weakref import WeakValueDictionary

from celery import states

from squad.core.errors import SquadError
from squad.store.captions import CLAIMED_EVENT, Caption
from squad.store.fleet import FleetState, Whereabouts, WorkerInfo
from squad.store.store import Store
from squad_workers.dashboard.rows import WAITING, Row, fields_of, outcome, retold, stand_in_id

_ANSWER_SECONDS = 3
# A worker announces a task before it claims the turn.
_CLAIM_SECONDS = 2
_STATUS = {states.PENDING: "queued", WAITING: "waiting"}
_UNSURE = ""


class Board:
    fleet: FleetState

    def __init__(self, state: Any, store: Store) -> None:
        self.store = store
        self.workers: dict[str, WorkerInfo] = {}
        """The live ones, by Celery's names."""
        self.trouble: str | None = None
        """Why the store could not be read, the last time that it was tried."""
        self.changes = 0
        self._state, self._rows = state, state.tasks.data
        self._reading: asyncio.Task[None] | None = None
        self._heard: set[str] = set()
        """The sessions with an event that may be newer than the store's answer."""
        self._leadless = WeakValueDictionary[str, Row]()
        """The rows that an earlier release sent."""
        self._sent = WeakValueDictionary[str, Row]()
        """By a turn's stand-in id, the row of the task that was last sent for it."""
        self._diverted = WeakValueDictionary[str, Row]()
        """By a task's id, the row of the turn that it runs, whichever its own events name."""
        self._overtaken = WeakValueDictionary[str, Row]()
        """By a task's id, the row in which another task runs the turn that it was sent for."""
        self._early = WeakValueDictionary[str, Row]()
        """By a turn's stand-in id, the row in which a task ran it before its own was heard of."""
        state.Task = Row
        for restored in self._rows.values():  # With FLOWER_PERSISTENT.
            restored.__class__ = Row

    def hear(self, event: dict[str, Any]) -> None:
        if not event["type"].startswith("task-"):
            self._state.event({name: value for name, value in event.items() if name != "active"})
            return
        if event["type"] == CLAIMED_EVENT:
            if caption := Caption.parse(event.get("args"), event.get("kwargs")):
                self._divert(event["uuid"], caption, event["hostname"])
            return
        if diverted := self._diverted.get(event["uuid"]):
            event = {name: value for name, value in event.items() if name not in ("name", "args", "kwargs")}
            event["uuid"] = diverted.uuid
        row, told = self._rows.get(event["uuid"]), retold(event)
        if not (row or "name" in event):
            return
        # These are also said of a task whose turn goes on, so it is for the store to tell.
        is_doubtful = event["type"] in ("task-revoked", "task-cancelled") or told.get("result") == "ended"
        if row and (is_doubtful or (not row.is_open and told.get("result") == "skipped")):
            self._state.metrics.observe_task(event["hostname"], event, row)
            return
        if row and "result" in told:
            row.state = states.STARTED  # Or Celery might keep an ending that was only inferred.
        self._state.event(told)
        self.changes += 1
        row = self._rows[event["uuid"]]
        if caption := row.caption:
            if self._reading and not self._reading.done():
                self._heard.add(caption.session)
            if "name" in event:
                self._forget(stand_in_id(caption))
            if event["type"] == "task-sent" and not diverted:
                self._sent[stand_in_id(caption)] = row
                if early := self._early.pop(stand_in_id(caption), None):
                    self._overtake(caption, early)
            if row.kwargs != caption.kwargs:
                self._leadless[row.uuid] = row

    def _divert(self, task: str, caption: Caption, worker: str) -> None:
        """Show a task as running `caption`'s turn. The turn that it was sent for keeps one row."""
        own = self._rows.get(task)
        if task in self._diverted or (own and own.session == caption.session):
            return
        row = self._diverted[task] = self._row(f"{task}-{caption.session}")
        holder, _ = self._state.get_or_create_worker(worker)
        began = (own and own.started) or time.time()
        self._update(row, state=states.STARTED, worker=holder, received=began, started=began, **fields_of(caption))
        self._heard.add(caption.session)
        self._forget(stand_in_id(caption))
        self._overtake(caption, row)
        if own and own.caption and self._sent.get(stand_in_id(own.caption)) is not own:
            self._forget(task)  # Its turn has another row, or gets a stand-in.
        elif own:
            self._update(
                own, state=states.PENDING if own.is_open else own.state, worker=None, received=None, started=None
            )

    def _overtake(self, caption: Caption, row: Row) -> None:
        """`row` takes the place of the task that was sent for `caption`'s turn."""
        if not (unused := self._sent.pop(stand_in_id(caption), None)):
            self._early[stand_in_id(caption)] = row
            return
        self._overtaken[unused.uuid] = row
        if not unused.worker:
            self._forget(unused.uuid)

    def find(self, task_id: str) -> Row | None:
        """An id goes on naming its turn after another row has taken its place."""
        if row := self._rows.get(task_id) or self._overtaken.get(task_id):
            return row
        return max(self._rows_of(task_id), key=lambda row: (row.is_open, row.timestamp), default=None)

    def open_row_of(self, caption: Caption) -> Row | None:
        """None once that turn has ended."""
        return next((row for row in self._rows_of(stand_in_id(caption)) if row.is_open), None)

    def _rows_of(self, turn_id: str) -> list[Row]:
        session = turn_id.rpartition("-")[0]
        likely = [row for row in self._rows.values() if session in (row.args or "")]
        return [row for row in likely if row.caption and stand_in_id(row.caption) == turn_id]

    def running_on(self, worker: str) -> list[Row]:
        return [row for row in self._rows.values() if row.state == states.STARTED and _worker_of(row) == worker]

    async def refresh(self) -> None:
        """Never raises, and never takes long: see `trouble`. Requests that come together share one reading."""
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._try_to_catch_up())
        done, _ = await asyncio.wait([self._reading], timeout=_ANSWER_SECONDS)
        if not done:
            self.trouble = self.trouble or f"Redis has not answered for {_ANSWER_SECONDS} s."

    async def _try_to_catch_up(self) -> None:
        try:
            await self.catch_up()
            self.trouble = None
        except SquadError as error:
            self.trouble = str(error)

    async def catch_up(self) -> None:
        while True:
            self._heard.clear()
            open_rows = self._open_rows()
            believed = {session: _belief(rows) for session, rows in open_rows.items()}
            believed |= {row.session: _UNSURE for row in self._leadless.values() if row.session}
            survey, self.fleet = await asyncio.gather(self.store.fleet.survey(believed), self.store.fleet.state())
            self.workers = {self._name_of(worker): worker for worker in self.fleet.workers}
            before, names = self.changes, {worker.id: name for name, worker in self.workers.items()}
            for session, found in survey.found.items():
                if session not in self._heard:
                    self._correct(open_rows[session], found, names.get(found.worker or "") if found else None)
            self._add_leads(survey.found)
            if not survey.more or self.changes == before:
                return self._correct_workers()

    def _open_rows(self) -> defaultdict[str, list[Row]]:
        by_session = defaultdict(list)
        for row in self._rows.values():
            if row.is_open and (session := row.session):
                by_session[session].append(row)
        return by_session

    def _name_of(self, worker: WorkerInfo) -> str:
        if worker.celery_name:
            return worker.celery_name
        # Earlier releases do not say, but their ids begin with the host and the process.
        host, pid, _ = worker.id.rsplit("-", 2)
        known = self._state.workers.data.items()
        same = (name for name, other in known if name.endswith(f"@{host}") and str(other.pid) == pid)
        return next(same, f"squad-{pid}@{host}")

    def _correct(self, rows: list[Row], found: Whereabouts | None, worker: str | None) -> None:
        """`rows` are the open ones of one session."""
        present, rows = None, [row for row in rows if row.uuid in self._rows]
        if found and found.worker:
            present = self._show_running(rows, found, worker or found.worker)
            self._overtaken.update({row.uuid: present for row in rows if _is_spare(row, found.caption)})
        elif found and found.status in ("queued", "running", "waiting"):
            present = self._show_resting(rows, found)
        for row in rows:
            if row is not present and row.uuid in self._rows:
                self._close(row, found)

    def _show_running(self, rows: list[Row], found: Whereabouts, worker: str) -> Row:
        # The lease of an earlier release names no task.
        guess = next((row.uuid for row in reversed(rows) if _worker_of(row) == worker), stand_in_id(found.caption))
        task = found.task or guess
        if task in self._rows or task in self._overtaken:
            self._divert(task, found.caption, worker)
        elif found.task and task not in self._diverted:  # Its events are yet to come, and may name another turn.
            self._diverted[task] = self._row(task)
        row = self._row(diverted.uuid if (diverted := self._diverted.get(task)) else task)
        if row.state != states.STARTED or row.worker is None:
            holder, _ = self._state.get_or_create_worker(worker)
            since = {"received": row.received or found.started, "started": row.started or found.started}
            self._update(row, state=states.STARTED, result=None, worker=holder, **since)
        self._update(row, **fields_of(found.caption))
        return row

    def _show_resting(self, rows: list[Row], found: Whereabouts) -> Row:
        """A turn whose lease has run out counts as queued, as it will be once a worker sweeps."""
        is_waiting = found.status == "waiting"
        tasks = [row for row in rows if not is_waiting and _may_yet_claim(row, found.caption)]
        if tasks:
            return max(tasks, key=lambda row: row.timestamp or 0)
        row = self._row(stand_in_id(found.caption))
        state = WAITING if is_waiting else states.PENDING
        self._update(row, state=state, result=None, worker=None, received=found.started, **fields_of(found.caption))
        return row

    def _close(self, row: Row, found: Whereabouts | None) -> None:
        is_latest = bool(found and row.caption and row.caption.turn == found.caption.turn)
        ending = found.ending if found and is_latest else None
        if row.uuid in self._overtaken or (row.is_stand_in and not ending):
            self._forget(row.uuid)
        elif ending == "cancelled":
            self._update(row, **outcome(ending))
        elif row.state == states.STARTED and _worker_of(row) not in self.workers:
            self._update(row, state=states.RETRY, result="worker lost")
        elif ending:
            self._update(row, **outcome(ending))
        elif row.state != states.STARTED:
            self._update(row, state=states.SUCCESS, result="skipped")
        elif found and is_latest:
            self._update(row, state=states.SUCCESS, result="waiting" if found.status == "waiting" else "queued")
        else:
            self._update(row, state=states.SUCCESS, result="ended")

    def _add_leads(self, found: dict[str, Whereabouts | None]) -> None:
        for row in [row for row in self._leadless.values() if row.session in found]:
            del self._leadless[row.uuid]
            if (own := row.caption) and (stored := found[own.session]) and row.uuid in self._rows:
                self._update(row, **fields_of(stored.caption._replace(turn=own.turn)))

    def _correct_workers(self) -> None:
        """To Celery a draining worker is offline, and one that has left still runs what it last ran."""
        state, active = self._state, defaultdict[str | None, int](int)
        for row in self._rows.values():
            if row.state == states.STARTED:
                active[_worker_of(row)] += 1
        for name in self.workers:
            state.get_or_create_worker(name)[0].timestamp = time.time()
            state.counter[name]  # Flower lists only the workers that have counters.
        for name, worker in state.workers.data.items():
            is_alive = name in self.workers
            if is_alive or worker.heartbeats or worker.active:
                worker.heartbeats[:] = [time.time()] if is_alive else []
                worker.active = active[name]
                state.metrics.worker_online.labels(name).set(is_alive)
                state.metrics.worker_number_of_currently_executing_tasks.labels(name).set(worker.active)

    def _row(self, task_id: str) -> Row:
        if task_id not in self._rows:
            if len(self._rows) >= (self._state.tasks.limit or float("inf")):
                self._forget(next(iter(self._rows)))
            self._state.tasks[task_id] = Row(task_id, cluster_state=self._state, timestamp=time.time())
        return self._rows[task_id]  # type: ignore[no-any-return]

    def _update(self, row: Row, **fields: Any) -> None:
        if any(getattr(row, name) != value for name, value in fields.items()):
            vars(row).update(fields)
            self._state.search_engine.upsert(row)
            self.changes += 1

    def _forget(self, task_id: str) -> None:
        if self._rows.pop(task_id, None):
            self._state.search_engine.remove(task_id)
            self.changes += 1


def _worker_of(row: Row) -> str | None:
    return row.worker.hostname if row.worker else None


def _belief(rows: list[Row]) -> str:
    match rows:
        case [row] if row.state in _STATUS and (caption := row.caption):
            return f"{_STATUS[row.state]} {caption.turn}"
    return _UNSURE


def _is_spare(row: Row, running: Caption) -> bool:
    """A task for a turn that runs without it."""
    return row.state == states.PENDING and row.caption == running and not row.is_stand_in


def _may_yet_claim(row: Row, caption: Caption) -> bool:
    if row.is_stand_in or not row.caption or row.caption.turn != caption.turn:
        return False
    return row.state == states.PENDING or time.time() - (row.timestamp or 0) < _CLAIM_SECONDS
