"""The calls that reach beyond one session: other conversations, the workers, and cancelling many at once."""

import asyncio
import itertools

import pytest

from squad import AsyncSquad, InvalidInputError, NotFoundError
from squad.testing import Hang


def test_a_client_finds_and_joins_another_conversation(hub, squad, model):
    model.script = ["Done."]
    older, newer = squad.start("One").wait(30), squad.start("Two").wait(30)
    squad.save_handoff("a.md", "A")
    other = hub.squad()

    assert (other.cwd, other.is_local) == (hub.workspace, False)
    assert [report.id for report in other.recent(2)] == [newer.id, older.id]
    assert other.conversation_of(older.id) == other.conversation_of(squad.conversation) == squad.conversation
    with other.join(squad.conversation) as joined:
        assert (joined.cwd, joined.handoffs(), len(joined.subagents())) == (other.cwd, ["a.md"], 2)
    assert other.subagents() == []
    assert other.preset("lead").name == "lead"
    assert [(worker.queues, worker.concurrency) for worker in other.workers()] == [(("default",), 32)]
    assert other.diagnostics().fleet.workers == other.workers()
    with pytest.raises(NotFoundError):
        other.conversation_of("nothing")
    with pytest.raises(InvalidInputError):
        other.recent(0)


def test_cancel_stops_this_conversation_and_no_other(hub, squad, model):
    model.script = [Hang()]
    ours, theirs = [squad.start("A"), squad.start("B")], hub.squad().start("C")

    assert [(report.id, report.status) for report in squad.cancel()] == [(each.id, "cancelled") for each in ours]
    assert (squad.cancel(), theirs.get().settled) == ([], False)


def test_a_cancelled_batch_draws_no_more_and_yields_what_it_stopped(squad, model):
    model.script = lambda request: "Done." if request.task == "quick" else Hang()
    reports = squad.map(itertools.chain(["slow", "slow", "quick"], itertools.repeat("slow")), concurrency=3)

    assert next(reports).task == "quick"
    reports.cancel()

    assert [report.status for report in reports] == ["cancelled", "cancelled"]
    assert len(squad.subagents()) == 3


def test_a_batch_that_is_cancelled_during_a_start_stops_that_session_too(hub, model):
    model.script = [Hang()]

    async def run():
        async with AsyncSquad(hub.redis.url, cwd=hub.workspace, model=model.name) as squad:
            reports = squad.map(itertools.repeat("slow"))
            first = asyncio.ensure_future(anext(reports))
            await asyncio.sleep(0)
            await reports.cancel()
            return [await first, *[report async for report in reports]]

    assert [report.status for report in asyncio.run(asyncio.wait_for(run(), 30))] == ["cancelled"]
