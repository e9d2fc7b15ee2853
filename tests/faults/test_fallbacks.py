"""A session goes on with another model when its own is down or out of credit."""

import json

from squad import Budget
from squad.testing import Fault, Gate, Reply, call
from tests.harness import fail_then, until

BROKE = Fault(402, "Insufficient credits")
LOOK = call("list_handoffs")


def by_model(**scripts):
    answers = {name: fail_then(*each) for name, each in scripts.items()}
    return lambda request: answers[request.model](request)


def notices(agent, kind):
    return [event.text for event in agent.events(follow=False) if event.type == "notice" and event.kind == kind]


def test_it_passes_over_models_that_are_broke_down_or_without_a_key(squad, model):
    thought = Reply("", [LOOK], extra={"reasoning_content": "Signed by a"})
    model.script = by_model(a=[thought, BROKE], b=[Fault(503, retry_after=0.01)], c=["Done."])
    agent = squad.start("Go", model="openai/a", fallbacks=["openai/b", "gemini/no-key", "openai/c"])

    report = agent.wait(30)

    assert (report.text, report.model) == ("Done.", "openai/c")
    assert [request.model for request in model.requests] == list("aabbbc")
    to_b, to_c = notices(agent, "fallback")
    assert "Going on with openai/b. openai/a answered 402: Insufficient credits" in to_b
    assert "Going on with openai/c. Gave up after 3 tries" in to_c
    assert ["Signed by a" in json.dumps(model.requests[step].body) for step in (1, -1)] == [True, False]
    assert agent.transcript()[1]["reasoning_content"] == "Signed by a"


def test_when_all_fail_the_turn_does_and_the_next_may_use_the_first_again(squad, model):
    model.script = by_model(a=[BROKE, "Done."], b=[BROKE])
    agent = squad.start("Go", model="openai/a", fallbacks=["openai/b"])
    assert agent.wait(30).error.startswith("No fallback is left")

    agent.message("Again")

    assert (agent.wait(30).text, agent.get().model) == ("Done.", "openai/a")
    assert [request.model for request in model.requests] == list("abba")


def test_a_bad_request_is_not_taken_to_another_model(squad, model):
    model.script = by_model(a=[Fault(400, "No good")], b=["Done."])

    assert "No good" in squad.start("Go", model="openai/a", fallbacks=["openai/b"]).wait(30).error


def test_a_window_that_was_learned_stays_with_its_model(hub, squad, model):
    model.script = by_model(a=[Fault(400, "prompt is too long"), BROKE], b=["Done."])
    steps = [LOOK, Reply("word " * 3000, [call("list_skills")])]
    by_name = model.script
    model.script = lambda request: steps.pop(0) if steps else by_name(request)
    agent = squad.start("Go", model="openai/a", fallbacks=["openai/b"])

    assert agent.wait(30).text == "Done."
    assert notices(agent, "overflow")
    assert json.loads(hub.redis.client.hget(f"squad:session:{agent.id}", "compaction"))["window"] is None


def test_prices_follow_the_model_and_it_survives_a_crash(fleet):
    prices = {f"openai/{name}": {"input_price": price, "output_price": 0} for name, price in (("a", 1), ("b", 100))}
    facts = json.dumps(prices)
    first, held = fleet.worker(SQUAD_MODEL_FACTS=facts), Gate()
    fleet.model.script = by_model(
        a=[Reply("", [LOOK], input_tokens=1000), BROKE], b=[held.then("Lost."), Reply("Done.", input_tokens=1000)]
    )
    agent = fleet.squad().start("Go", model="openai/a", fallbacks=["openai/b"], budget=Budget(usd=50))
    until(lambda: len(fleet.model.requests) == 3)

    first.kill()
    fleet.worker(SQUAD_MODEL_FACTS=facts)
    report = agent.wait(60)

    assert (report.text, report.model, round(report.usage.cost, 6)) == ("Done.", "openai/b", 0.101)
    assert [request.model for request in fleet.model.requests] == list("aabb")
    assert len(notices(agent, "fallback")) == 1
