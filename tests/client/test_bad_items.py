"""What is wrong with one item or one value stays with it."""

import json
from typing import Annotated, Any

import pytest
from pydantic import AfterValidator, create_model

from squad import InvalidInputError, NoRouteError
from squad.snapshots.git import GitError
from squad.testing import call
from tests.harness.repos import make_repo

KEYLESS = "anthropic/claude-opus-4.6"


def nested(levels):
    return '{"a":' * levels + "1" + "}" * levels


def test_an_item_that_cannot_start_is_a_report_and_the_rest_run(squad, model):
    model.script = ["Done."]
    items = [
        {"task": "no route", "model": KEYLESS, "metadata": {"row": 1}},
        {"task": "deep", "metadata": json.loads(nested(400))},
        {"task": "odd names", 1: 2, "x": 3},
        {"task": "no repository", "isolation": "worktree"},
        "fine",
    ]
    reports = sorted(squad.map(items), key=lambda report: report.index)

    assert [json.loads(report.model_dump_json())["status"] for report in reports] == ["failed"] * 4 + ["completed"]
    assert ("ANTHROPIC_API_KEY" in reports[0].error, reports[0].metadata) == (True, {"row": 1})
    assert "metadata is nested too deeply" in reports[1].error


def test_a_model_without_a_route_for_the_whole_batch_raises(squad):
    with pytest.raises(NoRouteError):
        list(squad.map(["a", "b"], model=KEYLESS))


def test_a_broken_repository_raises_only_if_it_is_the_whole_batch_s(squad, model, tmp_path):
    model.script = ["Done."]
    repo = make_repo(tmp_path / "repo", {"a.txt": "a"})
    (repo / ".git/index").write_bytes(b"corrupt" * 20)
    broken = {"cwd": repo, "isolation": "worktree"}

    with pytest.raises(GitError):
        list(squad.map(["a", "b"], **broken))
    with pytest.raises(InvalidInputError, match="The repo must be"):
        list(squad.map(["a", "b"], repo="nowhere"))
    assert [report.status for report in squad.map([{"task": "a", **broken}, "b"])] == ["failed", "completed"]


def test_a_validator_that_crashes_fails_its_own_item(squad, model):
    model.script = lambda request: request.task
    reports = squad.map(["0", "4"], output=Annotated[int, AfterValidator(lambda number: 8 // number)])
    crashed, fine = sorted(reports, key=lambda report: report.index)

    assert (crashed.status, "ZeroDivisionError" in crashed.error, fine.output) == ("failed", True, 2)


def test_an_output_type_that_is_too_deep_is_refused(squad):
    output = int
    for level in range(100):
        output = create_model(f"Level{level}", inner=(output, ...))

    with pytest.raises(InvalidInputError, match="nested too deeply"):
        squad.start("Go", output=output)
    assert squad.subagents() == []


@pytest.mark.parametrize("levels", [201, 100_000])
def test_the_model_is_told_of_arguments_and_answers_that_are_too_deep(squad, model, levels):
    model.script = [call("list_skills", a=json.loads(nested(200))), nested(levels), nested(200)]
    agent = squad.start("Go", output=dict[str, Any])

    assert json.loads(agent.wait(30).model_dump_json())["output"] == json.loads(nested(200))
    told = [message["content"] for message in agent.transcript()[1:] if message["role"] != "assistant"]
    assert ["nested" in text for text in told] == [True, True]
    assert "error" in squad.tools().call("list_skills", nested(levels))
