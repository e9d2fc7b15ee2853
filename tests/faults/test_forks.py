"""A fork needs nothing of the original's worker, provider or release."""

import json

import pytest

from squad import InvalidInputError
from squad.cli.steps import Steps
from squad.testing import call
from tests.harness.repos import make_repo
from tests.release.store_dump import DIRECTORY, FIXTURES, restore
from tests.workers.llm.wires import Anthropic, Gemini, NewestClaude, Responses, Say


def test_forks_go_from_each_wire_to_each_other(fleet):
    wires = [NewestClaude(), Gemini(), Responses()]
    for wire in wires:
        wire.script = [Say(calls=(("list_handoffs", {}),)), Say("Done.")] * 10
    try:
        fleet.worker(**{name: value for wire in wires for name, value in wire.environment.items()})
        squad = fleet.squad()
        for first in wires:
            original = squad.start("Go", model=first.name)
            assert original.wait(60).text == "Done."
            for second in wires:
                report = original.fork("Go on", step=1, model=second.name).wait(60)
                assert (report.text, report.error, report.model) == ("Done.", None, second.name)
    finally:
        for wire in wires:
            wire.server.close()
    assert [wire.refused for wire in wires] == [[], [], []]


def test_another_worker_has_the_files_of_the_step(fleet):
    make_repo(fleet.workspace, {"a.txt": "zero\n"})
    edits = [call("write_file", path="a.txt", content=f"{word}\n") for word in ("one", "two")]
    fleet.model.script = [*edits, "Done."]
    first = fleet.worker()
    original = fleet.squad().start("Go", preset="anvil", isolation="worktree")
    original.wait(60)
    first.kill()
    fleet.worker(SQUAD_HOME=str(fleet.folder / "elsewhere"))
    fleet.model.script = lambda request: call("read_file", path="a.txt") if request.step == 1 else request.last

    report = original.fork(step=1).wait(60)

    assert ("one" in report.text, "+one" in report.patch) == (True, True)
    assert [steer.report.patch for steer in fleet.squad(conversation=report.conversation).steers(30)][1] == report.patch


def test_sessions_of_format_1_can_be_forked(fleet):
    restore(client := fleet.redis.client, FIXTURES / "store-format-1.json")
    squad = fleet.squad(cwd=DIRECTORY, conversation="fixture")
    agents = {report.task: squad.subagent(report.id) for report in squad.subagents()}
    steps = Steps()
    assert {steps.of(event) for event in agents["done"].events(follow=False)} == {None, 1, 2}
    claude = Anthropic()
    client.lset(f"squad:transcript:{agents['running'].id}", 1, json.dumps(claude.format_1))
    claude.server.close()
    forks = {task: agents[task].fork("Forked", model="openai/other") for task in ("done", "parent", "running")}
    before, after = (agents["isolated"].fork("Forked", step=step) for step in (0, 1))
    fleet.model.script = lambda request: '{"files": 2}'
    fleet.worker()

    assert {fork.wait(60).status for fork in (*forks.values(), before, after)} == {"completed"}
    assert (before.get().patch, "+after" in after.get().patch) == ("", True)
    sent = {request.task: str(request.messages) for request in fleet.model.requests if request.model == "other"}
    assert ("not run again" in sent["running"], "thinking" in sent["running"].partition("'assistant'")[2]) == (
        True,
        False,
    )
    assert "stay with that session" in sent["parent"]

    # Two calls that can change files, and one layer: either may have made it.
    transcript = f"squad:transcript:{agents['isolated'].id}"
    client.rpush(transcript, *client.lrange(transcript, 1, -1))
    with pytest.raises(InvalidInputError, match="at step 0, or at step 3 or later"):
        agents["isolated"].fork(step=2)
