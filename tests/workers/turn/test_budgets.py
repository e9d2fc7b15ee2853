"""Caps that hold however many calls are under way, on however many workers."""

import json

import pytest

from squad import Budget, InvalidInputError
from squad.testing import Cut, Fault, Gate, Hang, Reply, call
from tests.harness import by_task, fail_then, until

PRICED = "openai/gpt-4o-mini"
FOREVER = call("list_skills")


def asked_for(request):
    return request.body.get("max_tokens") or request.body.get("max_completion_tokens")


def test_eight_children_on_two_workers_make_at_most_five_requests(fleet):
    fleet.worker(4), fleet.worker(4)
    fleet.model.script = by_task(parent=[[call("start_subagent", task="child")] * 8, "Done."], child=[FOREVER])
    squad = fleet.squad()

    report = squad.start("parent", preset="lead", budget=Budget(requests=5)).wait(30)

    assert (report.status, report.finish_reason) == ("failed", "budget")
    assert "budget of 5 requests" in report.error
    assert len(fleet.model.requests) <= 5


def test_a_conversations_budget_is_shared_and_can_be_raised(hub, model):
    model.script = lambda request: FOREVER
    squad = hub.squad(budget=Budget(requests=5))

    agents = [squad.start("Go") for _ in range(8)]

    assert {agent.wait(30).finish_reason for agent in agents} == {"budget"}
    assert len(model.requests) == 5
    hub.squad(conversation=squad.conversation, budget=Budget(requests=7)).subagent(agents[0].id).message("Go on")
    agents[0].wait(30)
    assert len(model.requests) == 7


def test_a_budget_set_later_counts_what_the_conversation_had_spent(hub, squad, model):
    model.script = lambda request: FOREVER
    squad.start("Go", max_iterations=3).wait(30)

    hub.squad(conversation=squad.conversation, budget=Budget(requests=4)).start("Go").wait(30)

    assert len(model.requests) == 4


def test_follow_ups_and_retries_count(squad, model):
    model.script = fail_then(Fault(500), "One.", "Two.")
    agent = squad.start("Go", budget=Budget(requests=2))
    assert agent.wait(30).text == "One."

    agent.message("More")

    assert (agent.wait(30).finish_reason, len(model.requests)) == ("budget", 2)


@pytest.mark.parametrize(("budget", "amount"), [(Budget(tokens=60_000), "tokens"), (Budget(usd=0.03), "cost")])
def test_models_that_use_all_they_are_allowed_stay_under_the_cap(hub, model, budget, amount):
    model.script = lambda request: Reply(calls=[FOREVER], output_tokens=asked_for(request))
    squad = hub.squad(budget=budget, model=PRICED)

    reports = [agent.wait(30) for agent in [squad.start("Go") for _ in range(6)]]

    assert {report.finish_reason for report in reports} == {"budget"}
    cap = budget.tokens or budget.usd
    assert 0.8 * cap < sum(getattr(report.usage, amount) for report in reports) <= cap


def test_a_reply_that_the_budget_cuts_says_so_and_keeps_its_text(squad, model):
    model.script = ["word " * 20_000]

    report = squad.start("Go", model=PRICED, budget=Budget(tokens=15_000)).wait(30)

    assert (report.finish_reason, report.text[:9]) == ("budget", "word word")
    assert report.usage.tokens <= 15_000


def test_a_call_blocked_only_by_a_reservation_waits_for_it(hub, model):
    gate = Gate()
    model.script = by_task(first=[gate.then("Done.")], second=["Done."])
    squad = hub.squad(budget=Budget(tokens=20_000), model=PRICED)
    first = squad.start("first")
    model.wait_for(lambda request: True)

    second = squad.start("second")
    until(lambda: hub.redis.client.hexists(f"squad:session:{second.id}", "line"))
    assert len(model.requests) == 1
    gate.open()

    assert (first.wait(30).status, second.wait(30).status) == ("completed", "completed")


@pytest.mark.parametrize(("fault", "outcome"), [(Fault(503), "completed"), (Cut(), "budget"), (Hang(), "budget")])
def test_only_a_call_of_unknown_outcome_is_charged_its_reservation(fleet, fault, outcome):
    worker = fleet.worker()
    fleet.model.script = fail_then(fault, "Done.")
    agent = fleet.squad().start("Go", model=PRICED, budget=Budget(tokens=20_000))
    fleet.model.wait_for(lambda request: True)

    if fault == Hang():
        worker.kill()
        fleet.worker()

    assert agent.wait(30).finish_reason == outcome


def test_a_dollar_cap_needs_a_price_which_the_operator_can_set(fleet):
    fleet.worker(SQUAD_MODEL_FACTS=json.dumps({"openai/priced": {"input_price": 2, "output_price": 10}}))
    fleet.model.script = [Reply("Done.", input_tokens=1000, output_tokens=100)]
    squad = fleet.squad(budget=Budget(usd=1))

    refused = squad.start("Go").wait(30)
    assert ("SQUAD_MODEL_FACTS" in refused.error, fleet.model.requests) == (True, [])
    assert squad.start("Go", model="openai/priced").wait(30).usage.cost == pytest.approx(0.003)


@pytest.mark.parametrize("caps", [{}, {"usd": 0}, {"usd": float("nan")}, {"tokens": 1.5}, {"requests": "5"}])
def test_a_senseless_budget_is_refused(caps):
    with pytest.raises(InvalidInputError, match="budget"):
        Budget(**caps)
