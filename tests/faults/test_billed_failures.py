"""A reply that ends as no answer is billed, so it counts in usage and budgets."""

import json

import pytest

from squad import Budget
from tests.workers.llm.wires import Gemini


@pytest.fixture
def gemini():
    server, reasons = Gemini(), ["MALFORMED_FUNCTION_CALL", "STOP"]
    server.answer = lambda seen: server.reply(seen, [{"text": "Done"}], reasons.pop(0))
    yield server
    server.server.close()


def test_its_tokens_are_counted_once_and_charged_in_place_of_the_reservation(fleet, gemini):
    fleet.worker(**gemini.environment)

    report = fleet.squad().start("Go", model=gemini.name, budget=Budget(tokens=100_000)).wait(30)

    assert (report.text, report.usage.requests, report.usage.input_tokens) == ("Done", 2, 200)
    (key,) = fleet.redis.client.keys("squad:budgets:*")
    (budget,) = map(json.loads, fleet.redis.client.hvals(key))
    assert (budget["spent"]["tokens"], budget["held"]["tokens"]) == (240, 0)
