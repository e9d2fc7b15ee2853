"""During a rolling upgrade, Flower meets tasks and leases of the release before."""

import asyncio

import pytest
from flower.events import EventsState

from squad.store.address import Address
from squad.store.captions import Caption
from squad.store.fleet import WorkerInfo
from squad.store.store import Store
from squad.store.turns import Lease
from squad_workers.dashboard.board import Board
from tests.harness import Fleet

LABELS = ["plain", "it's", "'quoted'", '"', "a\\b", "é <b>", "x preset=y", "lead=self", "[1, 2]"]


@pytest.mark.parametrize("label", LABELS)
def test_a_label_reads_the_same_whichever_release_sent_it(label):
    own, led = Caption("s", label, 2, "anvil", None, None), Caption("s", label, 2, "anvil", "root", label)
    assert [Caption.parse(each.args, each.kwargs) for each in (own, led)] == [own, led]
    assert Caption.parse(f"session=s {label!r}", "turn=2 preset=anvil") == own


def test_a_lease_that_names_no_task_shows_as_running_on_its_worker(tmp_path):
    async def look(fleet, heard, unheard):
        store, state = Store(Address.parse(fleet.redis.url), patience=5), EventsState()
        board = Board(state, store)
        old = WorkerInfo(id="my-host-12-abcdef", version="0.2.0", queues=("default",), routes=())
        await store.fleet.heartbeat(old, [], 60)
        for session in (heard, unheard):
            lease = Lease(session=session, token="0123456789abcdef")
            assert await store.turns.claim(lease, worker=old.id, lease_seconds=60, lane="default:1", sent=0)
        event = {"uuid": "task", "hostname": "squad-12@my-host", "timestamp": 1, "local_received": 1, "clock": 1}
        caption = {"name": "squad.phantom", "args": f'session={heard} "it\'s"', "kwargs": "turn=1 preset=phantom"}
        board.hear(event | caption | {"type": "task-received"})
        await board.catch_up()
        await store.close()
        return {row.uuid: (row.label, row.state, row.worker.hostname) for row in state.tasks.values()}

    with Fleet(tmp_path) as fleet:
        heard, unheard = (fleet.squad().start("Go", label=label).id for label in ("it's", "before Flower"))
        assert asyncio.run(look(fleet, heard, unheard)) == {
            "task": ("it's", "STARTED", "squad-12@my-host"),
            f"{unheard}-1": ("before Flower", "STARTED", "squad-12@my-host"),
        }
