"""On every wire: no reply spoils the requests after it, and nothing but an answer ends a turn."""

import asyncio
import json

import pytest

from squad.config.worker_settings import WorkerSettings
from squad.core.tool import Arguments, Effect, tool
from squad_workers.agent.loop import Agent
from squad_workers.agent.model import ModelError, Request
from squad_workers.agent.toolbox import Granted, Toolbox
from squad_workers.llm import open_model
from squad_workers.llm.quirks import Accommodating
from squad_workers.turn.model_pool import Models
from tests.workers.agent.test_loop import MemoryJournal
from tests.workers.llm.test_wires import START, only
from tests.workers.llm.wires import Say

READ = ("read_file", {"path": "a.py"})


class Path(Arguments):
    path: str


@tool(Effect.READ)
async def read_file(paths, arguments: Path):
    """Read a file."""
    paths.append(arguments.path)
    return "print(1)"


def model_of(wire):
    return open_model(wire.name, wire.environment, timeout=30)


def converse(model, journal):
    """Runs one turn, and returns the paths that were read."""
    paths, journal.is_over = [], False
    asyncio.run(Agent(model, Toolbox([Granted(read_file, paths)]), journal, "Be brief.", 9).run())
    return paths


ODD = {
    "half a surrogate pair in arguments": Say(calls=[("read_file", {"path": "\ud83d", "\udc00": 1})]),
    "half a surrogate pair in text": Say("Half \ud83d", [("list_files", {})]),
    "a made-up name": Say(calls=[("functions.read_file<|channel|>" * 3, {})]),
    "deep arguments": Say(calls=[("read_file", {"path": json.loads("[" * 300 + "]" * 300)})]),
    "blank text": Say(" \n", [("list_files", {})]),
    "a cut call": Say("I will read it.", [("read_file", {"path": "cut"})], is_cut=True),
    "a written call": Say('<tool_call>{"name": "read_file", "arguments": {"path": "a.py"}}</tool_call>'),
}


@pytest.mark.parametrize("odd", ODD)
def test_a_session_goes_on_after_an_odd_reply(wire, odd):
    wire.script, journal = [ODD[odd], Say(calls=[READ]), Say("Done")], MemoryJournal()

    paths = converse(model_of(wire), journal)

    assert (paths[-1], journal.messages[-1]["content"], wire.refused) == ("a.py", "Done", [])
    # These two protocols send a call only once it is whole.
    assert "cut" not in paths or wire.name.startswith(("gemini/", "ollama"))


@only("mistral")
def test_a_servers_rules_of_order_are_learnt_once(wire):
    call = {"id": "toolu_of_another_model", "type": "function", "function": {"name": "read_file", "arguments": "{}"}}
    journal, model = MemoryJournal(), Accommodating(model_of(wire))
    journal.messages += [
        {"role": "user", "content": "Be quick."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "print(1)"},
        {"role": "user", "content": "Count its lines too."},
    ]
    wire.script = [Say(calls=[READ]), Say(), Say("Done")]

    converse(model, journal)

    assert journal.messages[-1]["content"] == "Done"
    assert len(wire.refused) == 2  # One for the roles, one for the ids.
    assert "Count its lines too." in json.dumps(wire.requests[-1].body)


@only("mistral")
def test_a_refusal_that_mending_does_not_cure_is_reported(wire):
    wire.fault = 400, {"error": {"message": "Conversation roles must alternate"}}, {}
    with pytest.raises(ModelError, match="must alternate"):
        asyncio.run(Accommodating(model_of(wire)).complete(Request(START)))
    assert len(wire.requests) == 2


def send_from_a_worker(wire, route, monkeypatch, request, **facts):
    for name, value in wire.environment.items():
        monkeypatch.setenv(name, value)
    settings = WorkerSettings(model_facts={wire.name: facts} if facts else {}, force_litellm=route == "litellm")
    wire.script = [Say("Done")]

    async def send():
        await (await Models(settings).open(wire.name)).model.complete(request)

    asyncio.run(send())
    return wire.requests[-1].body


@only("ollama")
def test_ollama_is_told_its_window(wire, route, monkeypatch):
    assert send_from_a_worker(wire, route, monkeypatch, Request(START))["options"]["num_ctx"] == 32_768
    assert send_from_a_worker(wire, route, monkeypatch, Request(START), window=9000)["options"]["num_ctx"] == 9000


def test_a_stated_output_limit_is_sent_as_far_as_the_window_has_room(wire, route, monkeypatch):
    assert ": 7777" in json.dumps(send_from_a_worker(wire, route, monkeypatch, Request(START), max_output=7777))
    small = Request(START, window=5000)
    assert ": 4500" in json.dumps(send_from_a_worker(wire, route, monkeypatch, small, max_output=7777))
