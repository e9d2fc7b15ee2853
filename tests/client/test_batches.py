"""`map`, from Python and from the command line."""

import asyncio
import itertools
import json
import re
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from squad import AsyncSquad, Budget, InvalidInputError
from squad.testing import Fault, Gate, call
from tests.harness import by_task


def echo(request):
    return request.task.upper()


def test_reports_come_as_they_settle_tied_to_their_items_with_failures_among_them(squad, model):
    gate = Gate()
    model.script = by_task(slow=[gate.then("Slow.")], quick=["Quick."], bad=[Fault(400, "No")])
    reports = squad.map(["slow", {"task": "quick", "metadata": {"row": 7}}, "bad", " "])

    early = sorted(itertools.islice(reports, 3), key=lambda report: report.index)
    gate.open()

    assert [(r.index, r.task, r.status) for r in early] == [
        (1, "quick", "completed"),
        (2, "bad", "failed"),
        (3, " ", "failed"),
    ]
    assert (early[0].metadata, "empty" in early[2].error) == ({"row": 7}, True)
    assert [(report.index, report.text) for report in reports] == [(0, "Slow.")]
    assert list(squad.steers()) == []


def test_an_endless_source_is_drawn_only_as_there_is_room(squad, model):
    model.script, drawn = echo, []

    def tasks():
        for number in itertools.count():
            drawn.append(squad.handoffs())  # The source may itself use the client.
            yield f"task {number}"

    for seen, _ in enumerate(itertools.islice(squad.map(tasks(), concurrency=3), 10)):
        assert len(drawn) <= seen + 3


def test_a_second_run_matches_by_content_and_runs_only_what_is_unfinished(hub, squad, model):
    gate, key = Gate(), squad.conversation
    model.script = by_task(done=[echo], flaky=[call("list_skills"), Fault(400)], slow=[gate.then("Slow.")], new=[echo])
    first = squad.map(["done", "done", "flaky", "slow"], key=key)
    before = {report.id for report in itertools.islice(first, 3)}
    model.wait_for(lambda request: request.task == "slow")
    model.requests.clear()
    model.script = echo
    gate.open()

    second = list(hub.squad().map(["new", "slow", "flaky", "done", "done"], key=key, timeout=60))

    assert sorted((r.index, r.text) for r in second) == list(enumerate(["NEW", "Slow.", "FLAKY", "DONE", "DONE"]))
    assert sorted((request.task, request.step) for request in model.requests) == [("flaky", 1), ("new", 0)]
    assert before < {report.id for report in second}
    assert {report.conversation for report in second} == {squad.conversation}


def test_the_budget_caps_the_whole_batch_across_resumes(hub, squad, model):
    model.script = echo

    def completed(requests):
        tasks = [f"task {number}" for number in range(8)]
        reports = hub.squad().map(tasks, key=squad.conversation, budget=Budget(requests=requests))
        return sum(report.status == "completed" for report in reports)

    assert (completed(3), completed(3), completed(5), len(model.requests)) == (3, 3, 5, 5)


@pytest.mark.parametrize(
    ("tasks", "options"), [("one task", {}), (["a"], {"preset": "nobody"}), (["a"], {"concurrency": 0})]
)
def test_what_is_wrong_with_the_whole_batch_is_an_error(squad, tasks, options):
    with pytest.raises(InvalidInputError):
        list(squad.map(tasks, **options))


def test_an_async_source_may_wait_for_earlier_reports(hub, model):
    model.script = echo

    async def main():
        queue = asyncio.Queue()
        queue.put_nowait("a")

        async def tasks():
            for _ in range(3):
                yield await queue.get()

        async with AsyncSquad(hub.redis.url, model=model.name) as squad:
            async for report in squad.map(tasks()):
                queue.put_nowait(report.task + "a")
            return report.text

    assert asyncio.run(main()) == "AAA"


def test_the_command_prints_json_lines_and_resumes_by_its_key(hub, model):
    model.script = by_task(good=[echo], bad=[Fault(400)])
    (hub.workspace / "tasks.txt").write_bytes("\ufeff\r\ngood é\r\n\r\n bad \r\n".encode())

    first = hub.command("map", "tasks.txt")
    model.script = echo
    key = first.stderr.split("--key ")[1].split()[0]
    second = hub.command("map", "-", "--key", key, stdin='{"task": "good é"}\n\n"bad"\n')

    def outcomes(run):
        return sorted((row["index"], row["text"]) for row in map(json.loads, run.stdout.splitlines()))

    assert (first.returncode, outcomes(first)) == (1, [(0, "GOOD É"), (1, "")])
    assert (second.returncode, outcomes(second), len(model.requests)) == (0, [(0, "GOOD É"), (1, "BAD")], 3)


def test_an_items_own_inbox_gets_its_steer(squad, model):
    model.script, inbox = echo, squad.conversation
    assert len(list(squad.map([{"task": "told", "inbox": inbox}, "quiet"]))) == 2
    assert [steer.report.text for steer in squad.steers(inbox=inbox)] == ["TOLD"]
    assert list(squad.steers()) == []


def test_a_second_run_asks_again_for_an_answer_that_a_python_validator_rejected(squad, model):
    def even(number):
        assert number % 2 == 0, "it is odd"
        return number

    model.script, output = ["3", "4"], Annotated[int, AfterValidator(even)]
    runs = [list(squad.map(["Pick"], output=output, key=squad.conversation)) for _ in range(3)]
    assert [(r.status, r.output) for (r,) in runs] == [("failed", None), ("completed", 4), ("completed", 4)]
    assert len(model.requests) == 2 and "it is odd" in model.requests[1].last


@pytest.mark.parametrize("pattern", [r"^(\p{L}+)+$", re.compile(r"^(?!a)\w+$")], ids=["pydantic's", "python's"])
def test_an_outputs_pattern_means_what_it_does_to_pydantic(squad, model, pattern):
    class Person(BaseModel):
        name: str = Field(pattern=pattern)

    model.script = [json.dumps({"name": name}) for name in ("a" * 50 + "!", "Zoë")]
    assert [report.output for report in squad.map(["Who?"], output=Person)] == [Person(name="Zoë")]
    assert "does not match" in model.requests[1].last


@pytest.mark.parametrize("is_async", [False, True])
def test_a_source_that_fails_loses_none_of_what_it_gave(hub, squad, model, is_async):
    model.script, texts = echo, []

    def tasks():
        yield from "abc"
        raise OSError("Gone")

    async def async_tasks():
        for task in tasks():
            yield task

    async def main():
        async with AsyncSquad(hub.redis.url, cwd=hub.workspace, model=model.name) as squad:
            async for report in squad.map(async_tasks()):
                texts.append(report.text)

    with pytest.raises(OSError, match="Gone"):
        asyncio.run(main()) if is_async else texts.extend(report.text for report in squad.map(tasks()))
    assert sorted(texts) == ["A", "B", "C"]


def test_a_resumed_batch_honours_a_raised_limit(squad, model):
    model.script = [*(call("list_files", pattern=f"*.{number}") for number in range(4)), "Done."]

    (first,) = squad.map(["Look"], key=squad.conversation, max_iterations=1)
    (second,) = squad.map(["Look"], key=squad.conversation, max_iterations=4)

    assert (first.finish_reason, second.id, second.text) == ("max_iterations", first.id, "Done.")
