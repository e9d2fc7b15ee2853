"""Sessions that outgrow their model's window. The scripted model refuses whatever does not fit."""

import json

import pytest

from squad import Budget
from squad.testing import Hang, Reply, call
from tests.harness import fail_then

WINDOW = 8000


class Counter:
    """Reads a file `steps` times. It knows how far it has come only from what it is shown."""

    def __init__(self, steps):
        self.steps = steps

    def __call__(self, request):
        if not request.tools:
            return "I have been reading notes.txt."
        calls = [c["function"] for m in request.messages for c in m.get("tool_calls", ())]
        if not calls:
            return call("get_skill", name="debugging")
        done = json.loads(calls[-1]["arguments"]).get("offset", 0)
        return (
            "Finished." if done == self.steps else [call("read_file", path="notes.txt", offset=done + 1, limit=8)] * 2
        )


@pytest.fixture
def long(fleet):
    (fleet.workspace / "notes.txt").write_text("A line of notes about the work.\n" * 400)
    fleet.model.window = WINDOW
    return fleet


def notices(agent):
    return [event.kind for event in agent.events() if event.type == "notice"]


def test_three_hundred_steps_fit_a_small_window_that_is_never_overflowed(long):
    long.worker(SQUAD_MODEL_FACTS=json.dumps({"openai/scripted": {"window": WINDOW}}))
    long.model.script = Counter(300)
    squad = long.squad()
    agent = squad.start("Read all the notes", preset="anvil", max_iterations=302)
    agent.message("And be thorough")

    report = agent.wait(110)

    assert (report.status, report.text) == ("completed", "Finished.")
    assert set(notices(agent)) - {"no_sandbox"} == {"compacted"}
    assert report.usage.requests == len(long.model.requests)
    assert sum(message["role"] == "tool" for message in agent.transcript()) == 601
    last = long.model.requests[-1]
    kept = last.messages[2]["content"]
    assert (last.task, "And be thorough" in kept, "I have been reading" in kept) == ("Read all the notes", True, True)
    assert json.dumps(squad.skill("debugging").instructions, ensure_ascii=False) in kept


def test_an_unknown_window_is_learnt_from_an_overflow_and_survives_a_crash(long):
    first, counter, hung = long.worker(), Counter(40), []

    def script(request):
        if "Earlier steps were removed" in str(request.messages) and not hung:
            hung.append(request)
            return Hang()
        return counter(request)

    long.model.script = script
    agent = long.squad().start("Read all the notes")
    long.model.wait_for(lambda request: hung, timeout=60)
    first.kill()
    asked = len(long.model.requests)
    long.worker()

    assert agent.wait(60).text == "Finished."
    assert long.model.requests[asked].messages == hung[0].messages
    assert notices(agent).count("overflow") == 1


def test_one_result_larger_than_the_window_is_shown_in_part_and_stored_whole(hub, squad, model):
    (hub.workspace / "big.txt").write_text("A long line of text, again and again.\n" * 1000)
    model.window = WINDOW
    model.script = [call("read_file", path="big.txt"), "Done."]
    agent = squad.start("Go")

    assert agent.wait(30).status == "completed"
    assert "do not fit your context" in model.requests[-1].last
    assert len(agent.transcript()[2]["content"]) > 38_000


def test_a_task_that_cannot_fit_fails_at_once(squad, model):
    model.window = WINDOW

    report = squad.start("word " * 10_000).wait(30)

    assert (report.finish_reason, "no room in the model's window" in report.error) == ("error", True)
    assert len(model.requests) == 1


def test_compaction_counts_against_a_budget(hub, squad, model):
    (hub.workspace / "notes.txt").write_text("A line of notes about the work.\n" * 400)
    model.window, model.script = WINDOW, Counter(300)

    assert squad.start("Read", budget=Budget(requests=30)).wait(60).finish_reason == "budget"

    assert len(model.requests) == 30
    assert any(not request.tools for request in model.requests)


def test_an_empty_summary_is_replaced_by_excerpts_of_the_steps(long):
    long.worker(SQUAD_MODEL_FACTS=json.dumps({"openai/scripted": {"window": WINDOW}}))
    counter = Counter(30)
    long.model.script = lambda request: counter(request) if request.tools else Reply("", finish_reason="length")

    assert long.squad().start("Read all the notes", preset="anvil").wait(60).text == "Finished."
    assert 'read_file({"path": "notes.txt"' in long.model.requests[-1].messages[2]["content"]


def test_a_budget_never_asks_for_more_output_than_the_window_has_room_for(fleet):
    fleet.worker(SQUAD_MODEL_FACTS=json.dumps({"openai/scripted": {"window": 16384, "max_output": 16384}}))
    fleet.model.script = ["Done."]

    report = fleet.squad().start("Go", budget=Budget(tokens=10**7)).wait(30)

    assert 8000 < report.usage.input_tokens + fleet.model.requests[0].body["max_tokens"] <= 16384


def test_a_follow_up_that_fits_is_shown_whole_and_a_cut_summary_is_made_up_for(fleet):
    fleet.worker(SQUAD_MODEL_FACTS=json.dumps({"openai/scripted": {"window": 32_000}}))
    fleet.model.script = fail_then("Earlier answer. " * 1300, Reply("Notes: I", finish_reason="length"), "Done.")
    agent, follow_up = fleet.squad().start("Go"), "x" * 64_000
    agent.wait(30)

    agent.message(follow_up)

    assert agent.wait(30).text == "Done."
    notes, last = (message["content"] for message in fleet.model.requests[-1].messages[2:])
    assert ("Notes: I" in notes, "Earlier answer." in notes, last) == (True, True, follow_up)
