"""A producer's events and a worker's can reach Flower in any order, and a turn still has one row."""

import itertools
import time

import pytest
from flower.events import EventsState

from squad.store.captions import CLAIMED_EVENT, Caption
from squad_workers.dashboard.board import Board
from squad_workers.dashboard.rows import fields_of, outcome

X, Y = (Caption.of({"session": id * 16, "turn": 1, "preset": "anvil", "label": id}) for id in "12")


@pytest.mark.parametrize("order", list(itertools.permutations(["sent", "overtaken", "diverted"])), ids=" ".join)
def test_a_task_whose_turn_another_ran_leaves_no_row_for_it(order):
    def hear(kind, task, caption):
        stamps = {"hostname": "worker", "timestamp": time.time(), "local_received": time.time(), "clock": next(clock)}
        board.hear({"type": kind, "uuid": task} | stamps | fields_of(caption))

    state, clock = EventsState(), itertools.count(1)
    board = Board(state, store=None)
    for event in order:
        if event == "sent":
            hear("task-sent", "own", X)
        elif event == "overtaken":
            hear(CLAIMED_EVENT, "other", X)
        else:
            hear("task-received", "own", X)
            # As when the store is asked just now, and says that the turn has ended.
            vars(state.tasks["own"]).update(outcome("completed"))
            hear(CLAIMED_EVENT, "own", Y)

    assert sorted((row.session, row.uuid) for row in state.tasks.values()) == [
        (X.session, f"other-{X.session}"),
        (Y.session, f"own-{Y.session}"),
    ]
