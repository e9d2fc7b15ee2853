"""Limits that two workers keep together. How much of a limit they use is measured in benchmarks/rate_limits.py."""

import json

import pytest

from squad import SettingsError
from squad.config.worker_settings import WorkerSettings
from squad.testing import Fault, Gate, Hang, call
from tests.harness import by_task, fail_then, until
from tests.harness.limited_provider import LimitedProvider


def limit(fleet, name, **limits):
    fleet.environment["SQUAD_RATE_LIMITS"] = json.dumps({name: limits})
    return fleet.worker(16), fleet.worker(16)


def test_calls_at_once(fleet):
    limit(fleet, "openai", concurrent=3)
    fleet.model.script = provider = LimitedProvider(concurrent=3, steps=2, delay=0.1)
    squad = fleet.squad()

    assert {agent.wait(60).status for agent in [squad.start("Go") for _ in range(20)]} == {"completed"}
    assert (provider.peak, provider.refusals) == (3, 0)


@pytest.mark.parametrize("limits", [{"requests_per_minute": 2}, {"tokens_per_minute": 3000}])
def test_a_spent_limit_holds_calls_back_outside_the_slots_and_spares_other_models(fleet, limits):
    limit(fleet, "openai/scripted", **limits)
    fleet.model.script = LimitedProvider()
    squad = fleet.squad()

    for _ in range(6):
        squad.start("Go")

    until(lambda: sum("rate limit" in (report.note or "") for report in squad.subagents()) == 5)
    assert squad.start("Go", model="openai/other").wait(30).status == "completed"
    fleet.model.wait_for(lambda request: request.model == "scripted")
    assert len(fleet.model.requests) == 2


def test_a_dead_workers_place_is_freed(fleet):
    limit(fleet, "openai", concurrent=1)
    fleet.model.script = fail_then(Hang(), "Done.")
    squad = fleet.squad()
    first = squad.start("Go")
    fleet.model.wait_for(lambda request: True)

    fleet.holder(first.id).kill()

    assert (squad.start("Go").wait(30).status, first.wait(30).status) == ("completed", "completed")


def test_one_workers_429_slows_the_others_without_any_setting(fleet):
    fleet.worker(queues="a"), fleet.worker(queues="b")
    gate = Gate()
    fleet.model.script = by_task(
        limited=[fail_then(Fault(429, retry_after=2), "Done.")], busy=[gate.then(call("list_skills")), "Done."]
    )
    squad = fleet.squad()
    busy = squad.start("busy", queue="b")
    fleet.model.wait_for(lambda request: True)
    squad.start("limited", queue="a")
    refused = fleet.model.wait_for(lambda request: request.task == "limited")
    until(lambda: fleet.redis.client.exists("squad:pauses"))

    gate.open()

    assert busy.wait(30).status == "completed"
    assert fleet.model.wait_for(lambda request: request.step == 1).at - refused.at >= 1.99


def test_names_take_any_spelling_and_a_mistake_is_named(monkeypatch):
    monkeypatch.setenv("SQUAD_RATE_LIMITS", '{"google": {"concurrent": 1}, "anthropic/claude-opus-4.6": {}}')
    assert list(WorkerSettings.load().rate_limits) == ["gemini", "anthropic/claude-opus-4-6"]

    monkeypatch.setenv("SQUAD_RATE_LIMITS", '{"openai": {"rpm": 1}}')
    with pytest.raises(SettingsError, match=r"SQUAD_RATE_LIMITS is not valid at openai\.rpm"):
        WorkerSettings.load()
