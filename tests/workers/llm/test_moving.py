"""A transcript that began on one provider's wire goes on over each other's, and its reader sees the reasoning."""

import json
from itertools import permutations

import pytest

from squad.core.messages import as_shown
from squad_workers.llm import open_model  # noqa: F401  The `route` fixture replaces it.
from tests.workers.llm.test_wires import answered, ask, only
from tests.workers.llm.vendor_rules import sign
from tests.workers.llm.wires import SERVERS, SIGNATURE, Say

READ = ("read_file", {"path": "b.py"})
THOUGHT = "Let me look."


@pytest.fixture
def servers():
    servers = {name: SERVERS[name]() for name in ("responses", "gemini", "newest_claude")}
    yield servers
    for each in servers.values():
        each.server.close()


@pytest.mark.parametrize(("first", "second"), list(permutations(["responses", "gemini", "newest_claude"], 2)))
def test_a_transcript_moves_to_another_wire_and_back(servers, first, second, route):
    first, second, options = servers[first], servers[second], {"force_litellm": route == "litellm"}
    first.script, second.script = [Say(calls=[READ]), Say("Done")], [Say(calls=[READ])]

    messages = answered(ask(first, **options))
    messages += answered(ask(second, messages, **options))[2:]

    assert ask(first, messages, **options).message["content"] == "Done"
    assert first.refused == second.refused == []
    assert json.dumps(first.requests[-1].body).count("print(1)") == 2
    assert sign(1) not in json.dumps(second.requests[0].body)


@only("anthropic", "gemini", "responses")
def test_a_reader_sees_the_reasoning_and_its_signature(wire, route):
    wire.reasoning = SERVERS["responses"].reasoning | {"summary": [{"type": "summary_text", "text": THOUGHT}]}

    shown = as_shown(ask(wire, force_litellm=route == "litellm").message)

    assert (shown.get("reasoning_content") or shown["thinking_blocks"][0]["thinking"]) == THOUGHT
    assert SIGNATURE in json.dumps(shown) and "squad" not in shown
