"""Asks reach the person behind an MCP host as forms."""

import asyncio

import pytest
from mcp import types

from squad.testing import call
from tests.servers.test_mcp import host, result_of


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_host_with_forms_answers_approves_and_dismisses(hub, model, mode):
    (hub.workspace / ".squad/agents").mkdir(parents=True, exist_ok=True)
    (hub.workspace / ".squad/agents/careful.md").write_text("---\npermission:\n  edit: ask\n---\nTake care.")
    writes = [call("write_file", path=name, content="text") for name in ("approved", "dismissed")]
    model.script = [call("ask_user", question="Which?", options=["red", "blue"]), *writes, "Done."]
    forms, responses = [], [("accept", {"answer": "2"}), ("accept", {"decision": "approve"}), ("cancel", None)]

    async def person(context, form):
        forms.append(form.message)
        action, content = responses.pop(0)
        return types.ElicitResult(action=action, content=content)

    async def scenario():
        async with host(hub, mode=mode, elicitation_callback=person) as client:
            await result_of(client, "start_subagent", task="Go", preset="careful")
            return await result_of(client, "wait_subagents")

    assert [steer["status"] for steer in asyncio.run(scenario())["steers"]] == ["completed"]
    assert ("│ Which?" in forms[0], "│ +text" in forms[1], model.requests[1].last) == (True, True, "blue")
    assert ((hub.workspace / "approved").exists(), (hub.workspace / "dismissed").exists()) == (True, False)


def test_a_host_without_forms_is_never_waited_for(hub, model):
    model.script = [call("ask_user", question="Which?"), "Done."]

    async def scenario():
        async with host(hub) as client:
            await result_of(client, "start_subagent", task="Go")
            return await result_of(client, "wait_subagents")

    assert [steer["status"] for steer in asyncio.run(scenario())["steers"]] == ["completed"]
    assert model.requests[1].last.startswith("Error")
