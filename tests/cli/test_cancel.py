from squad.testing import Hang, call
from tests.harness import by_task


def test_cancelling_a_settled_parent_stops_a_subagent_that_works_again(hub, model, squad):
    model.script = by_task(
        Lead=[call("start_subagent", task="Child"), "Done."], Child=["Found.", Hang()], Other=[Hang()]
    )
    lead = squad.start("Lead", preset="lead")
    lead.wait(30)
    child = squad.subagent(squad.subagents()[1].id)
    child.message("Look again")
    other = squad.start("Other")

    assert hub.command("cancel", lead.id).returncode == 0

    assert (lead.get().status, child.get().status, other.get().settled) == ("completed", "cancelled", False)
