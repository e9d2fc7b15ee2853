"""How conversations go."""

import pytest

from squad import ConflictError, NotFoundError
from squad.testing import Gate, call
from tests.harness import by_task, until

FLEETS_OWN = ("squad:celery:", "squad:format", "squad:workers", "squad:alive", "squad:served", "squad:counters")
FLEETS_OWN += ("squad:days", "squad:ledger:")


def leftovers(fleet):
    return [key for key in fleet.redis.all_keys() if not key.startswith(FLEETS_OWN)]


def test_a_conversation_expires_whole_but_never_while_it_is_live(fleet):
    fleet.worker()
    gate = Gate()
    fleet.model.script = by_task(parent=[call("start_subagent", task="child"), "Done."], child=[gate.then("Done.")])
    live, witness = fleet.squad(retention=1), fleet.squad(retention=1)
    parent = live.start("parent", preset="lead", key="k")
    live.save_handoff("a.md", "kept")
    parent.message("More", key="m")
    witness.save_handoff("a.md", "gone")

    until(lambda: not witness.handoffs())
    assert live.read_handoff("a.md") == "kept"
    assert {fleet.redis.client.ttl(key) for key in leftovers(fleet)} <= {-1, -2}
    with pytest.raises(ConflictError, match="unsettled"):
        live.delete()
    gate.open()

    until(lambda: not leftovers(fleet))
    with pytest.raises(NotFoundError):
        parent.get()


def test_delete_removes_a_conversation_of_many_batches_and_frees_its_keys(fleet):
    squad = fleet.squad()
    for number in range(210):
        squad.start("Go", key=f"{number}").cancel()

    squad.delete()

    assert set(fleet.redis.all_keys()) == {"squad:format", "squad:counters"}
    assert squad.start("Something else", key="0").get().status == "queued"
